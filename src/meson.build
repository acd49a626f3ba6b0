includes = include_directories('.')
sources = []

subdir('base')
subdir('crypto')
subdir('http')
subdir('policy')
subdir('net')
subdir('vault')
subdir('proxy')
subdir('sandbox')

core = declare_dependency(
  link_with: static_library('core', sources, include_directories: includes, dependencies: deps),
  include_directories: includes,
  dependencies: deps)
