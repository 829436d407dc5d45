# Names all that is missing at once. It is no error, since a library may have come from elsewhere.
find_program(APT apt-get)
if(APT)
  execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/packaging/missing-packages OUTPUT_VARIABLE missing)
  if(missing)
    message(WARNING "If the build fails, first run:\n  sudo apt-get install ${missing}")
  endif()
endif()
