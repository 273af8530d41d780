#!/usr/bin/env bash
# Fetches pinned tools, and links their programs into .tools/bin.
#
#   hack/tools.sh kubernetes helm golangci-lint controller-gen moto cfn-lint prometheus
#
# With micromamba they come from conda-forge. Without it they come from their makers' releases, each
# checked against the checksum file published beside it. For a tool that has no such release, micromamba
# itself is fetched that way.
#
#   TOOLS         the folder to fill, in place of .tools
#   MICROMAMBA    the micromamba to use; set it empty to use none
#   TOOLS_MIRROR  a server that holds https://HOST/PATH at TOOLS_MIRROR/HOST/PATH
set -euo pipefail

pinned() {
	case $1 in
	kubernetes) echo 1.34.3 ;;
	helm) echo 4.2.0 ;;
	golangci-lint) echo 2.12.2 ;;
	controller-gen) echo 0.23.0 ;;
	moto) echo 5.1.22 ;;
	cfn-lint) echo 1.47.1 ;;
	prometheus) echo 2.42.0 ;;
	micromamba) echo 2.3.3-0 ;;
	*) fail "no such tool: $1" ;;
	esac
}

programs() {
	case $1 in
	kubernetes) echo kube-apiserver kube-controller-manager kube-scheduler kubectl ;;
	moto) echo moto_server ;;
	prometheus) echo prometheus promtool ;;
	*) echo "$1" ;;
	esac
}

# Each get_ function puts one tool's programs, at $version, into $dir/bin.

get_kubernetes() {
	# Kubernetes releases its servers for Linux only.
	if [[ $micromamba || $os != linux ]]; then
		conda "kubernetes-server=$version" "kubernetes-client=$version"
		return
	fi
	for program in $(programs kubernetes); do
		local url=https://dl.k8s.io/release/v$version/bin/$os/$arch/$program
		release_binary "$url" "$url.sha256" "$program"
	done
}

get_helm() {
	if [[ $micromamba ]]; then
		conda "kubernetes-helm=$version"
		return
	fi
	local url=https://get.helm.sh/helm-v$version-$os-$arch.tar.gz
	release_archive "$url" "$url.sha256sum"
}

get_golangci-lint() {
	if [[ $micromamba ]]; then
		conda "golangci-lint=$version"
		return
	fi
	local stem=https://github.com/golangci/golangci-lint/releases/download/v$version/golangci-lint-$version
	release_archive "$stem-$os-$arch.tar.gz" "$stem-checksums.txt"
}

get_prometheus() {
	# conda-forge's build has no promtool, so the distribution's package stands in for it, at its own version.
	if [[ $micromamba ]] && command -v apt-get >/dev/null; then
		debian prometheus
		[[ -e $dir/bin/promtool ]] || debian promtool
		return
	fi
	local folder=https://github.com/prometheus/prometheus/releases/download/v$version
	release_archive "$folder/prometheus-$version.$os-$arch.tar.gz" "$folder/sha256sums.txt"
}

get_controller-gen() { GOBIN=$dir/bin go install "sigs.k8s.io/controller-tools/cmd/controller-gen@v$version"; }

get_moto() { conda "moto=$version" flask flask-cors jsonpath-ng; }

get_cfn-lint() {
	conda "cfn-lint=$version" python=3.13 # its pydantic does not support 3.14
	# conda-forge's launcher imports a module that cfn-lint no longer has.
	sed -i.broken 's/cfnlint\.__main__/cfnlint.runner/' "$dir/bin/cfn-lint"
}

get_micromamba() {
	local platform
	case $os-$arch in
	linux-amd64) platform=linux-64 ;;
	linux-arm64) platform=linux-aarch64 ;;
	darwin-amd64) platform=osx-64 ;;
	darwin-arm64) platform=osx-arm64 ;;
	*) fail "micromamba has no release for $os-$arch" ;;
	esac
	local url=https://github.com/mamba-org/micromamba-releases/releases/download/$version/micromamba-$platform
	release_binary "$url" "$url.sha256" micromamba
}

conda() {
	[[ $micromamba ]] || ensure micromamba
	"${micromamba:-$tools/bin/micromamba}" create --yes --quiet --root-prefix "${MAMBA_ROOT_PREFIX:-$tools/mamba}" \
		--prefix "$dir" --override-channels --channel conda-forge "$@"
}

# debian unpacks a package. With lists of its own, apt needs no root and leaves the system alone.
debian() {
	local apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
	mkdir -p "$work/lists/partial" "$dir/bin"
	"${apt[@]}" update
	(cd "$work" && "${apt[@]}" download "$1")
	dpkg --extract "$work/$1"_*.deb "$work/$1"
	mv "$work/$1"/usr/bin/* "$dir/bin"
}

release_binary() {
	download "$1" "$2"
	mkdir -p "$dir/bin"
	install "$work/download" "$dir/bin/$3"
}

release_archive() {
	download "$1" "$2"
	mkdir -p "$dir/bin"
	tar -xzf "$work/download" -C "$dir/bin" --strip-components 1
}

# download URL CHECKSUMS_URL: the checksum file holds a bare digest, or lines of a digest and a name.
download() {
	local published actual
	fetch "$1" >"$work/download"
	published=$(fetch "$2" | awk -v name="${1##*/}" 'NF == 1 || $2 == name || $2 == "*" name { print $1 }')
	actual=$(sha256 <"$work/download" | awk '{ print $1 }')
	[[ $actual == "$published" ]] || fail "$1 has the SHA-256 $actual, but $2 gives ${published:-none}"
}

fetch() {
	local url=$1
	[[ -z ${TOOLS_MIRROR-} ]] || url=$TOOLS_MIRROR/${1#https://}
	curl --fail --silent --show-error --location --retry 3 "$url" || fail "cannot download $url"
}

sha256() {
	if [[ $os == darwin ]]; then shasum -a 256; else sha256sum; fi
}

fail() {
	echo "tools: $*" >&2
	exit 1
}

# ensure fetches a tool unless it is there. Its mark is written last, so a broken fetch is done again.
ensure() {
	local version dir program
	version=$(pinned "$1")
	dir=$tools/$1-$version
	if [[ ! -e $dir/.fetched ]]; then
		echo "Fetching $1" >&2
		rm -rf "$dir"
		"get_$1"
	fi
	for program in $(programs "$1"); do
		[[ -x $dir/bin/$program ]] || fail "$1 $version came without $program"
		[[ $tools/bin/$program -ef $dir/bin/$program ]] || ln -sf "../$1-$version/bin/$program" "$tools/bin/$program"
	done
	touch "$dir/.fetched"
}

tools=${TOOLS:-$(dirname "$0")/../.tools}
mkdir -p "$tools/bin"
tools=$(cd "$tools" && pwd -P)
micromamba=${MICROMAMBA-$(command -v micromamba || true)}
os=$(go env GOHOSTOS)
arch=$(go env GOHOSTARCH)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for tool; do
	ensure "$tool"
done
