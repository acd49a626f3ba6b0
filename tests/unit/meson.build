cmocka = dependency('cmocka', required: false)

# One program per file; the tree mirrors src/.
unit_tests = [
  'base/base',
  'http/h1',
  'http/url',
  'policy/guard',
  'policy/service',
  'vault/snapshot',
  'sandbox/environment',
  'sandbox/mount',
]

if cmocka.found()
  foreach name : unit_tests
    test(name, executable(name.underscorify(), name + '_test.c',
      dependencies: [core, cmocka], build_by_default: false))
  endforeach
endif
