sources += files(
  'credentials.c',
  'log_queue.c',
  'model.c',
  'publish.c',
  'request_log.c',
  'services.c',
  'sessions.c',
  'snapshot.c',
  'txn.c',
  'upkeep.c',
  'users.c',
  'vaults.c',
)
