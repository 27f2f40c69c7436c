# Writes OUTPUT: a source file whose gpuenv::FUNCTION, declared in HEADER, returns the FILES. Their
# names are relative to ROOT.
set(source "#include \"${HEADER}\"\n\nusing namespace std::string_view_literals;\n\n")
string(APPEND source "std::vector<gpuenv::DataFile> gpuenv::${FUNCTION}() {\n  return {\n")
foreach(name IN LISTS FILES)
  file(READ "${ROOT}/${name}" text)
  if(name MATCHES "[.]json$")
    string(REGEX REPLACE "\n *" "" text "${text}")
  endif()
  string(APPEND source "      {\"${name}\", R\"data(${text})data\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "${source}  };\n}\n")
