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
  dependency('threads'),
  dependency('libuv'),
  dependency('libcares'),
  dependency('openssl', version: '>=3.0'),
  dependency('libnghttp2'),
  dependency('zlib'),
  dependency('sqlite3'),
  dependency('jansson'),
  dependency('yaml-0.1'),
  dependency('libsodium'),
  dependency('libseccomp', required: host_machine.system() == 'linux'),
]

subdir('assets')
subdir('src')
executable('agent-vault', 'src/cli/main.c', dependencies: core, install: true)
install_data('packaging/apparmor/agent-vault-bwrap')
subdir('tests/unit')
