# shellcheck shell=bash disable=SC2154
# Builds, from Debian's sources, the libraries that conda-forge lacks or has only with needless others. Those under
# the LGPL stay shared, so that they can be replaced. scripts/release sets $parts, $conda and $machine.
sources=(flatbuffers fmtlib libarchive libcsv libsoxr libspng libzip utf8proc yaml-cpp)

fetch_sources() {
  local apt=(-qq -o "Dir::Etc::SourceList=$parts/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$parts/lists" -o "Dir::Cache=$parts/lists" -o APT::Sandbox::User="$(id -un)")
  mkdir -p "$parts/lists/partial" "$parts/sources"
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' 'Component: main' \
    'Created-By: Packages' | sort -u >"$parts/sources.list"
  apt-get "${apt[@]}" update
  (cd "$parts/sources" && apt-get "${apt[@]}" source "${sources[@]}" >/dev/null)
}

# with_cmake SOURCE OPTION...
with_cmake() {
  step "building $1"
  cmake -G Ninja -S "$parts/sources/$1"-*/ -B "$parts/work/$1" --log-level=ERROR -Wno-dev --no-warn-unused-cli "${machine[@]}" \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_INSTALL_PREFIX="$parts" \
    -DBUILD_SHARED_LIBS=OFF "${@:2}" >/dev/null
  cmake --build "$parts/work/$1" -j "$jobs" --target install >"$parts/$1.log" || { tail -40 "$parts/$1.log" && false; }
}

# off PREFIX NAME... prints options that switch each off.
off() { printf -- "-D$1%s=OFF " "${@:2}"; }

# shellcheck disable=SC2046
build_libraries() {
  fetch_sources
  mkdir -p "$parts/include" "$parts/lib"
  ln -sf "$conda"/lib/lib{{z,zstd,crypto}.a,{sndfile,turbojpeg}.so} "$parts/lib"
  ln -sf "$conda"/include/{zlib.h,zconf.h,zstd.h,zstd_errors.h,openssl,turbojpeg.h,sndfile.h} "$parts/include"
  # These are only headers.
  ln -sf /usr/include/{boost,CLI,dlpack,eigen3,nlohmann,protozero} /usr/include/x86_64-linux-gnu/curl "$parts/include"

  with_cmake fmtlib $(off FMT_ DOC TEST)
  with_cmake yaml-cpp $(off YAML_CPP_BUILD_ TESTS TOOLS CONTRIB)
  with_cmake flatbuffers $(off FLATBUFFERS_BUILD_ TESTS FLATC FLATHASH)
  with_cmake utf8proc
  with_cmake libzip $(off ENABLE_ COMMONCRYPTO GNUTLS MBEDTLS OPENSSL BZIP2 LZMA ZSTD) \
    $(off BUILD_ TOOLS REGRESS EXAMPLES DOC)
  with_cmake libarchive -DCMAKE_C_FLAGS=-w $(off ENABLE_ OPENSSL LIBB2 LZ4 LZO LZMA BZip2 LIBXML2 EXPAT PCREPOSIX ICONV ACL \
    XATTR TAR CPIO CAT TEST WERROR)
  rm -f "$parts"/lib/libarchive.so*
  with_cmake libsoxr -DBUILD_SHARED_LIBS=ON $(off WITH_ OPENMP LSR_BINDINGS) $(off BUILD_ TESTS)

  step "building libspng and libcsv"
  cp "$parts"/sources/{libspng-*/spng/spng.h,libcsv-*/csv.h} "$parts/include"
  clang-19 "${for_sysroot[@]}" -O2 -fPIC -I"$parts/include" -c "$parts"/sources/libspng-*/spng/spng.c -o "$parts/spng.o"
  ar rcs "$parts/lib/libspng.a" "$parts/spng.o"
  clang-19 "${for_sysroot[@]}" -O2 -fPIC -fuse-ld=lld -shared -Wl,-soname,libcsv.so.3 "$parts"/sources/libcsv-*/libcsv.c \
    -o "$parts/lib/libcsv.so.3"
  ln -sf libcsv.so.3 "$parts/lib/libcsv.so"
}
