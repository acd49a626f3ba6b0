sources += files(
  'address.c',
  'guard.c',
  'inject.c',
  'path.c',
  'pattern.c',
  'ratelimit.c',
  'ruleset.c',
  'service.c',
  'service_auth.c',
)
