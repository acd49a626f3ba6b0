sources += files(
  'exchange.c',
  'exchange_log.c',
  'forward_request.c',
  'forward_response.c',
  'identity.c',
  'ingress.c',
  'leaves.c',
  'outgoing.c',
  'proxy.c',
  'refusal.c',
  'review.c',
)
