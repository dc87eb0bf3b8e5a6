# Sourced by the other scripts: a virtual environment in which to build and test the Python binding.

python_packages=(nanobind==3.1.0 numpy==2.4.6 pytest==9.2.0)
python_environment=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/tandem/python-for-tests
test_python=$python_environment/bin/python

# With everything there already, this needs no network.
make_python_environment() {
  "$test_python" -m pip --version >/dev/null 2>&1 || python3 -m venv --clear "$python_environment"
  "$test_python" -m pip install --quiet --disable-pip-version-check "${python_packages[@]}"
}
