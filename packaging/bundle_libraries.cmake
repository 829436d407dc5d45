# Copies the libraries of `program` into `folder`, apart from the C and C++ runtimes, which must be the machine's own.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc[+][+]))[.]so")
file(MAKE_DIRECTORY ${folder})
foreach(library IN LISTS libraries)
  # Under the name that is asked for, since a wheel holds no links.
  cmake_path(GET library FILENAME name)
  file(COPY_FILE ${library} ${folder}/${name})
endforeach()
