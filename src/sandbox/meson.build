sources += files(
  'passage.c',
  'relay.c',
)
