includes = include_directories('.')
sources = []

subdir('base')
subdir('crypto')
subdir('http')
subdir('policy')
subdir('net')
subdir('store')
subdir('vault')
subdir('client')
subdir('proxy')
subdir('api')
subdir('sandbox')
subdir('server')
subdir('cli')

core = declare_dependency(
  link_with: static_library('core', sources, include_directories: includes, dependencies: deps),
  include_directories: includes,
  dependencies: deps)
