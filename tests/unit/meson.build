cmocka = dependency('cmocka', required: false)

# One program per file; the tree mirrors src/.
unit_tests = [
  'api/routes',
  'base/base',
  'cli/command',
  'cli/service_file',
  'crypto/seal',
  'http/h1',
  'http/url',
  'policy/guard',
  'policy/scrub',
  'policy/service',
  'sandbox/dns',
  'sandbox/environment',
  'sandbox/git',
  'sandbox/mount',
  'store/db',
  'vault/snapshot',
  'vault/txn',
]

if cmocka.found()
  foreach name : unit_tests
    test(name, executable(name.underscorify(), name + '_test.c',
      dependencies: [core, cmocka], build_by_default: false))
  endforeach
endif
