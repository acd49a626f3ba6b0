# Files built into the binary. src/base/assets.h finds each by its path as written here.
assets = files(
  'doctor/probe.sh',
  'sandbox/Dockerfile',
  'sandbox/entrypoint.sh',
  'sandbox/init-firewall.sh',
  'schema/001.sql',
  'skill/SKILL.md',
)

asset_table = custom_target('asset_table.c',
  input: assets,
  output: 'asset_table.c',
  command: [
    find_program('python3'), files('../tools/embed.py'),
    '@OUTPUT@', meson.current_source_dir(), '@INPUT@',
  ])
