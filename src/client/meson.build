sources += files(
  'client.c',
  'context.c',
  'local.c',
  'login.c',
  'transport.c',
)
