# Writes the bytes of INPUT as the C array SYMBOL in OUTPUT.
file(READ ${INPUT} hex HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
file(WRITE ${OUTPUT} "#include <stddef.h>\nconst char ${SYMBOL}[] = \"${escaped}\";\n"
                     "const size_t ${SYMBOL}_size = sizeof ${SYMBOL} - 1;\n")
