sources += files(
  'db.c',
  'keyring.c',
  'sqlite.c',
)
