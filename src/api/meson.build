sources += files(
  'accounts.c',
  'api.c',
  'authorize.c',
  'browser.c',
  'credentials.c',
  'logs.c',
  'public.c',
  'request.c',
  'routes.c',
  'services.c',
  'sessions.c',
  'vaults.c',
)
