sources += files(
  'ca.c',
  'password.c',
  'seal.c',
  'secret.c',
  'token.c',
)
