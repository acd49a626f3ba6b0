sources += files(
  'log_queue.c',
  'snapshot.c',
)
