sources += files(
  'options.c',
  'process.c',
  'server.c',
  'state.c',
)
sources += files('process_' + host_machine.system() + '.c')
