# Run by CPack before it packs: Debian has other places for two files.
set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
file(RENAME "${share}/doc/hetq/LICENSE" "${share}/doc/hetq/copyright")
