# Run by mlpk_embed: writes FILES into OUTPUT as raw string literals.
set(text "#include <string_view>\nnamespace mlpk {\nstd::string_view ${FUNCTION}(std::string_view name) {\n")
string(REPLACE "|" ";" FILES "${FILES}")
foreach(path IN LISTS FILES)
  file(READ ${path} content)
  get_filename_component(name ${path} NAME)
  string(APPEND text "  if (name == \"${name}\") return R\"mlpk_embed(${content})mlpk_embed\";\n")
endforeach()
file(WRITE ${OUTPUT} "${text}  return {};\n}\n}\n")
