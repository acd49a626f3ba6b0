sources += files(
  'exchange.c',
  'exchange_log.c',
  'forward.c',
  'identity.c',
  'ingress.c',
  'leaves.c',
  'proxy.c',
  'refusal.c',
  'review.c',
)
