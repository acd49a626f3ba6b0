sources += files(
  'coding.c',
  'grpc.c',
  'h1_parse.c',
  'h1_write.c',
  'message.c',
  'proxy_auth.c',
  'url.c',
  'websocket.c',
)
