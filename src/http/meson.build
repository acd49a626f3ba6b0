sources += files(
  'h1_parse.c',
  'h1_write.c',
  'message.c',
  'url.c',
)
