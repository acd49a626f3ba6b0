project('agent-vault', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: [
    'c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'b_pie=true', 'b_asneeded=true',
  ])

cc = meson.get_compiler('c')
sanitized = get_option('b_sanitize') != 'none'

add_project_arguments('-D_GNU_SOURCE', '-D_DARWIN_C_SOURCE', language: 'c')
add_project_arguments(cc.get_supported_arguments(
  '-Wconversion', '-Wformat=2', '-Wimplicit-fallthrough', '-Wmissing-prototypes', '-Wshadow',
  '-Wstrict-prototypes', '-Wundef', '-Wvla', '-Wwrite-strings', '-Wno-missing-field-initializers',
  '-Werror=unused-result', '-Werror=implicit-function-declaration',
  '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection=full',
  '-fno-strict-aliasing', '-fno-delete-null-pointer-checks',
), language: 'c')
add_project_link_arguments(cc.get_supported_link_arguments(
  '-Wl,-z,relro', '-Wl,-z,now', '-Wl,-z,noexecstack',
), language: 'c')

if sanitized
  add_project_arguments('-fno-sanitize-recover=all', language: 'c')
elif get_option('optimization') != '0'
  # FORTIFY needs the optimiser, and hides calls from the sanitizers.
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3', language: 'c')
endif

deps = [
  # First, since at each start the loader seeks thousands of its symbols, in this order.
  dependency('libcrypto', version: '>=3.0'),
  dependency('libssl', version: '>=3.0'),
  dependency('threads'),
  dependency('libuv'),
  dependency('libcares'),
  dependency('libnghttp2'),
  dependency('zlib'),
  dependency('iconv'),
  # These two are loaded when needed: store/library.h.
  dependency('sqlite3').partial_dependency(compile_args: true),
  dependency('libpq', version: '>=14').partial_dependency(compile_args: true),
  cc.find_library('dl', required: false),
  dependency('jansson'),
  dependency('yaml-0.1'),
  dependency('libsodium'),
  dependency('libseccomp', required: host_machine.system() == 'linux'),
]

python = find_program('python3')
found = {}
foreach kind : ['core', 'assets', 'unit-tests']
  listing = run_command(python, 'tools/sources.py', kind, host_machine.system(), check: true)
  found += {kind: listing.stdout().split()}
endforeach

includes = include_directories('src')

# The first process of a native sandbox, which the binary carries as an asset.
programs = []
if host_machine.system() == 'linux'
  programs += executable('sandbox-init', 'src/sandbox/native/main_init_linux.c',
    include_directories: includes, link_args: sanitized ? [] : ['-s'])
endif

# src/base/assets.h finds each file by its path below assets/, and the console's as web/PATH.
asset_table = custom_target('asset_table.c',
  input: [found['assets'], programs],
  output: 'asset_table.c',
  command: [python, files('tools/embed.py'), '@OUTPUT@', meson.project_source_root(), '@INPUT@'])

version = vcs_tag(
  command: ['git', 'rev-parse', '--short=12', 'HEAD'],
  fallback: 'unknown',
  input: configure_file(
    input: 'src/base/version.c.in',
    output: 'version.c.versioned',
    configuration: {'VERSION': meson.project_version()}),
  output: 'version.c',
  replace_string: '%COMMIT%')

core = declare_dependency(
  link_with: static_library('core', found['core'], asset_table, version,
    include_directories: includes, dependencies: deps),
  include_directories: includes,
  dependencies: deps)

executable('agent-vault', 'src/cli/main.c', dependencies: core)

# One program for each file; the tree mirrors src/.
cmocka = dependency('cmocka', required: false)
foreach source : cmocka.found() ? found['unit-tests'] : []
  name = source.replace('tests/unit/', '').replace('_test.c', '')
  test(name, executable(name.underscorify() + '_test', source,
    dependencies: [core, cmocka], build_by_default: false))
endforeach

subdir('tests/fuzz')
