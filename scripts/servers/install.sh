# shellcheck shell=bash
# Finds or installs programs for scripts/with-servers, leaving the system's packages as they are.

# PostgreSQL refuses to run as root, and `nobody` cannot reach root's home.
if ((EUID == 0)); then
    installed=/var/cache/onefold/servers
else
    installed=${XDG_CACHE_HOME:-$HOME/.cache}/onefold/servers
fi
for folder in /usr/lib/postgresql/*/bin "$installed"/*/bin /usr/sbin; do PATH=$PATH:$folder; done

# skip WHAT ADVICE
skip() {
    echo "Skipping the tests that need $1: $2" >&2
    return 1
}

# miss WHAT ADVICE: for a server that CI must not do without.
miss() {
    skip "$@" || [[ ${CI:-} != true ]] || exit 1
    return 1
}

# from_conda PROGRAM PACKAGE: puts it in $installed/PROGRAM/bin.
from_conda() {
    local installer
    if [[ ! -x $installed/$1/bin/$1 ]] && installer=$(command -v micromamba || command -v conda); then
        echo "Installing $2 from conda-forge into $installed" >&2
        (umask 022 && "$installer" create --quiet --yes --prefix "$installed/$1" --override-channels --channel conda-forge "$2" >&2)
        PATH=$PATH:$installed/$1/bin
    fi
    [[ -x $installed/$1/bin/$1 ]] || miss "$1" "install it, micromamba or conda"
}

# provide PROGRAM PACKAGE
provide() {
    command -v "$1" >/dev/null || from_conda "$@"
}

# Prints this system's release name, if it is Debian.
debian_release() (
    # shellcheck source=/dev/null
    command -v apt-get >/dev/null && source /etc/os-release && [[ $ID == debian ]] && echo "${VERSION_CODENAME:-sid}"
)

# download_debs FOLDER RELEASE PACKAGE...: with all they depend on, into FOLDER/archives.
download_debs() {
    local work=$1 release=$2 mirror
    shift 2
    mkdir -p "$work/lists/partial" "$work/archives/partial"
    : >"$work/status"
    local apt=(
        apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
        -o APT::Default-Release=
    )
    # Other vendors' sources look the same here, but Debian's keys reject them.
    # shellcheck disable=SC2016
    for mirror in $(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $(debian_release)" 'Component: main' | uniq); do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg target=Packages] $mirror $release main" >"$work/sources.list"
        "${apt[@]}" update && "${apt[@]}" install --download-only --no-install-recommends "$@" && return
    done
    return 1
}

# use_own_libraries TREE PROGRAM: the tree's C library may be newer than the system's. The script
# takes the program's place, because these programs look for each other and their files beside them.
use_own_libraries() {
    local loader=("$1"/usr/lib/*-linux-*/ld-linux*.so.* "$1"/lib/*-linux-*/ld-linux*.so.*)
    local triplet up
    triplet=$(basename "$(dirname "${loader[0]}")")
    up=$(realpath --relative-to="$(dirname "$1/$2")" "$1")
    mv "$1/$2" "$1/$2.real" || return
    cat >"$1/$2" <<END
#!/bin/sh
tree=\${0%/*}/$up
exec "\$tree/${loader[0]#"$1"/}" --library-path "\$tree/usr/lib/$triplet:\$tree/lib/$triplet" --argv0 "\$0" "\$0.real" "\$@"
END
    chmod 755 "$1/$2"
}

# from_debian NAME RELEASE PACKAGES PROGRAM...: unpacks into $installed/NAME, where the programs run.
from_debian() (
    tree=$installed/$1 release=$2 packages=$3
    shift 3
    [[ ! -d $tree ]] || return 0
    debian_release >/dev/null || return
    echo "Unpacking $packages from Debian $release into $installed" >&2
    umask 022
    shopt -s nullglob
    mkdir -p "$installed" && work=$(mktemp -d "$installed/.partial.XXXXXX") && chmod 755 "$work" || return
    trap 'rm -rf "${work:?}"' EXIT
    # shellcheck disable=SC2086
    download_debs "$work" "$release" $packages >&2 || return
    for file in "$work"/archives/*.deb; do dpkg -x "$file" "$work/tree" || return; done
    for file in "$@"; do use_own_libraries "$work/tree" "$file" || return; done
    # Only a whole tree gets the name, even if another run is installing too.
    mv -T "$work/tree" "$tree" || [[ -d $tree ]]
)
