# Writes OUTPUT: a source file whose gpuenv::FUNCTION, declared in HEADER, returns the bytes of FILE.
file(READ "${FILE}" digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escapes "${digits}")
file(WRITE "${OUTPUT}" "#include \"${HEADER}\"\n\nusing namespace std::string_view_literals;\n\n"
                       "std::string_view gpuenv::${FUNCTION}() { return \"${escapes}\"sv; }\n")
