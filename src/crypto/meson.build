sources += files(
  'secret.c',
  'token.c',
)
