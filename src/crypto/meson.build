sources += files(
  'ca.c',
  'secret.c',
  'token.c',
)
