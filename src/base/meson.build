sources += files(
  'alloc.c',
  'arena.c',
  'assets.c',
  'buf.c',
  'clock.c',
  'encoding.c',
  'env.c',
  'err.c',
  'file.c',
  'json.c',
  'log.c',
  'str.c',
)
sources += asset_table
