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
  'instance.c',
  'json.c',
  'log.c',
  'prompt.c',
  'str.c',
)
sources += asset_table
sources += vcs_tag(
  command: ['git', 'rev-parse', '--short=12', 'HEAD'],
  fallback: 'unknown',
  input: configure_file(
    input: 'version.c.in',
    output: 'version.c.versioned',
    configuration: {'VERSION': meson.project_version()}),
  output: 'version.c',
  replace_string: '%COMMIT%')
