"""docs/reference.md has a line for every public name, and none for a setting or a member that is gone."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pages import ROOT, prose_of

REFERENCE = ROOT / "docs/reference.md"
PRODUCT = ["CMakeLists.txt", "cmake", "include", "scheduler", "runtime", "integrations", "bindings", "tools"]

# Users get objects of these types through aliases and constants.
EXPOSED_DETAILS = {"view", "view2d", "policy"}

# Outside `detail`, but only for Tandem's own use.
INTERNAL = {
    *("TANDEM_NO_UNROLL", "TANDEM_UNDER_TSAN"),
    *("core_of", "state_of", "policy::compiler", "policy::where", "view::mode", "view2d::mode"),
    *("TANDEM_ABI", "TANDEM_BUILT_WITH", "TANDEM_COMPILER", "TANDEM_DEVICE_PASS", "TANDEM_MEMBERS", "TANDEM_VERSION"),
    *("TANDEM_HSA_FIND", "TANDEM_HSA_FUNCTIONS", "TANDEM_HSA_MEMBER", "TANDEM_OWN_KERNEL"),
    *("TANDEM_HSA_CODE_VERSION", "TANDEM_HSA_COMPILER", "TANDEM_AMDGPU_ENTRY", "TANDEM_AMDGPU_LAUNCH", "TANDEM_FAILS"),
    *("TANDEM_CUDA_LIBRARIES", "TANDEM_FIND", "TANDEM_MINIMAL_STD", "TANDEM_REMOVER"),
    *("TANDEM_BUILT_IN", "TANDEM_EITHER", "TANDEM_GLOBAL", "TANDEM_MATH", "TANDEM_REAL", "TANDEM_TEST"),
    *("tandem_add_lua_module", "tandem_bundle_for_nvcc", "tandem_bundle_tests", "tandem_install_pc"),
    *("tandem_read_page_files", "tandem_set_warnings"),
}


def include_folders() -> list[Path]:
    return [ROOT / "include", *ROOT.glob("integrations/*/include")]


def declared_names() -> set[str]:
    """Such as `fail` and `runtime::wait`, without `tandem::`."""
    headers = [header for folder in include_folders() for header in folder.rglob("*.hpp")]
    command = ["ctags", "--language-force=C++", "--kinds-C++=+p", "--fields=+a", "--output-format=json", "-f-"]
    listing = subprocess.run([*command, *headers], capture_output=True, text=True, check=True).stdout
    tags = [json.loads(line) for line in listing.splitlines()]
    hidden = {f"{tag.get('scope')}::{tag['name']}" for tag in tags if tag.get("access", "public") != "public"}
    names = set()
    for tag in tags:
        root, *owners = tag.get("scope", "").replace("::TANDEM_COMPILER", "").split("::")
        name = tag["name"].replace(" ", "")
        if owners[:1] == ["detail"] and owners[1:] and owners[1] in EXPOSED_DETAILS:
            del owners[0]
        is_local = tag.get("scopeKind") == "function" or "__anon" in name + tag.get("scope", "")
        is_hidden = tag.get("access", "public") != "public" or tag.get("scope") in hidden or "detail" in owners
        is_special = name in ("operator=", *owners[-1:]) or name.startswith("~") or tag["kind"] == "namespace"
        if root == "tandem" and not (is_local or is_hidden or is_special):
            names.add("::".join([*owners, name]))
    return names


def settings_and_commands() -> set[str]:
    files = [path for name in PRODUCT for path in [ROOT / name, *(ROOT / name).rglob("*")] if path.is_file()]
    code = "\n".join(file.read_text(errors="replace") for file in files)
    usage = re.search(r"usage: tandem.*?\n\n", (ROOT / "tools/main.cpp").read_text(), re.DOTALL)
    assert usage, "tools/main.cpp has no usage"
    return {
        *re.findall(r"(?:\b|-D)(TANDEM_[A-Z_]+)\b", code),
        *re.findall(r"^\s*(?:function|macro)\((tandem_\w+)", code, re.MULTILINE),
        *re.findall(r"add_library\((tandem::\w+) ALIAS", code),
        *re.findall(r"tandem \w+|--\w+", usage[0]),
    }


def faults() -> list[str]:
    text = prose_of(REFERENCE)
    rows = re.findall(r"^\| (`.*?) \|(.*)", text, re.MULTILINE)
    entries = [entry.replace("operator ", "operator") for entry, _ in rows]

    def is_listed(*words: str) -> bool:
        return any(all(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", entry) for word in words) for entry in entries)

    declared, settings = declared_names(), settings_and_commands()
    headers = {f"tandem/{header.name}" for folder in include_folders() for header in folder.glob("tandem/*.hpp")}
    missing = {name for name in declared - INTERNAL if not is_listed(*name.split("::"))}
    missing |= {name for name in settings - INTERNAL if not is_listed(name)}
    missing |= {header for header in headers if f"`{header}`" not in text}

    classes = {name.split("::")[0] for name in declared if "::" in name}
    members = re.findall(r"(?<![\w:])(\w+)(?:<\w+>)?::(\w+)", "\n".join(entries))
    claimed = {f"{owner}::{name}" for owner, name in members if owner in classes and not name.startswith("operator")}
    gone = (claimed | set(re.findall(r"TANDEM_\w+", text)) | INTERNAL) - declared - settings
    return [
        *(f"{name} is public, but has no line" for name in sorted(missing)),
        *(f"{name} does not exist" for name in sorted(gone)),
        *(f"the line for {entry} has no link" for entry, meaning in rows if "](" not in meaning),
    ]


if __name__ == "__main__":
    if not shutil.which("ctags"):
        print("skipped: Universal Ctags is not installed")
        sys.exit(77)
    sys.exit("\n".join(f"{REFERENCE}: {fault}" for fault in faults()) or 0)
