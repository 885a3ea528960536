# Writes OUTPUT, a C++ file whose FUNCTION returns the text of each of FILES. Run with cmake -P.
set(entries "")
foreach(path IN LISTS FILES)
  file(READ "${path}" text)
  get_filename_component(name "${path}" NAME)
  string(APPEND entries "      {\"${name}\", R\"hetq(${text})hetq\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"site/embedded_data.hpp\"

std::span<const hetq::EmbeddedFile> hetq::${FUNCTION}() {
  static constexpr EmbeddedFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
