"""A worktree's environment, on small made-up projects. tests/projects has the real ones."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hi_codex.errors import HiCodexError
from hi_codex.workspace.environments.environment import Environment, remove_pool
from hi_codex.workspace.environments.names import is_dependency_or_cache, is_manifest
from hi_codex.workspace.includes import files_to_include
from tests.rig import needs
from tests.workspace.support import contents, program, sh, write

LIBRARY = f"lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
BASE_PYTHON = os.path.realpath(sys.executable)
WHERE = "import sys, thing\nprint(thing.__file__, sys.prefix, sep='\\n')\n"
FINDER = """import importlib.util, sys
MAPPING = {{'thing': {source!r}}}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""


class Tree:
    """A worktree that plain git made, with its environment."""

    def __init__(self, project, name="tree"):
        self.project, self.root = project, project.parent / "trees" / name
        sh(project, f"git worktree add -q --detach {shlex.quote(str(self.root))}")
        self.environment = Environment(project, self.root)

    def prepare(self, *commands, inherited=None, **options):
        self.environment.prepare(inherited or shell(), commands, **options)
        return self

    def run(self, command, inherited=None):
        inherited = inherited or shell()
        done = subprocess.run(
            self.environment.command(command),
            shell=True,
            cwd=self.root,
            env=inherited | self.environment.variables(inherited),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    @property
    def thing(self):
        return f"{self.root}/src/thing/__init__.py"


def shell(active=None, **variables):
    base = {"PATH": os.defpath, "HOME": os.environ["HOME"], **variables}
    activated = {"PATH": f"{active}/bin:{os.defpath}", "VIRTUAL_ENV": str(active)}
    return base | activated if active else base


def commit(project, files):
    write(project, files)
    sh(project, f"git add -f {shlex.join(files)}; git commit -qm more")


def make_venv(venv, project, style="pth", *options):
    """Make an environment with the project's editable install and its script `where`."""
    sh(project, shlex.join([BASE_PYTHON, "-m", "venv", "--without-pip", *options, str(venv)]))
    install(venv, project, style)
    return venv


def install(venv, project, style="pth"):
    url = {"url": project.as_uri(), "dir_info": {"editable": style != "copy"}}
    files = {
        "pth": {"_thing.pth": f"{project}/src"},
        "egg-link": {"easy-install.pth": f"{project}/src\n", "thing.egg-link": f"{project}/src\n."},
        "finder": {
            "__editable__.thing.pth": "import __editable___thing_finder",
            "__editable___thing_finder.py": FINDER.format(source=f"{project}/src/thing"),
        },
        "copy": {"thing/__init__.py": ""},
    }[style]
    files |= {"thing-1.dist-info/direct_url.json": json.dumps(url), "library/__init__.py": ""}
    write(venv / LIBRARY, files)
    start = f"#!{venv}/bin/python\n"
    if " " in str(venv):
        start = f"#!/bin/sh\n'''exec' \"{venv}/bin/python\" \"$0\" \"$@\"\n' '''\n"
    program(venv / "bin/where").write_text(start + WHERE)


@pytest.fixture
def project(work):
    ignored = ".venv\nnode_modules\n__pycache__\n*.env\n_version.py\n*.egg-info\nbuild\n*.lock\n"
    commit(work, {".gitignore": ignored, "pyproject.toml": "", "src/thing/__init__.py": ""})
    return work


@pytest.mark.parametrize("style", ["pth", "finder", "egg-link"])
@pytest.mark.parametrize("name", ["tree", "a tree's $name", "long" * 40])
def test_every_way_to_name_the_environment_leads_into_the_worktree(project, style, name):
    venv = make_venv(project / ".venv", project, style)
    sh(project, ".venv/bin/where")  # leaves the finder's bytecode
    before = contents(project)
    tree = Tree(project, name).prepare("where", inherited=shell(venv))
    for command in (
        "where",
        ".venv/bin/where",
        f"{venv}/bin/where",
        f'"{venv}/bin/python" {venv}/bin/where',
        f"cd '{project}' && . .venv/bin/activate && python .venv/bin/where",
    ):
        assert tree.run(command, shell(venv)) == [tree.thing, f"{tree.root}/.venv"], command
    assert tree.run("where", shell())[0] == tree.thing  # as on a resume from another shell
    url = json.loads(
        (tree.root / ".venv" / LIBRARY / "thing-1.dist-info/direct_url.json").read_text()
    )
    assert url["url"] == tree.root.as_uri()
    assert tree.environment.folders() == [".venv/"]
    assert tree.environment.changed_files() == []
    tree.run(f"echo changed >> .venv/{LIBRARY}/library/__init__.py")
    assert contents(project) == before


@pytest.mark.parametrize("place", ["env", "src/.venv", ".direnv/python-3", "my env"])
def test_an_environment_is_found_wherever_it_is_and_whether_or_not_git_ignores_it(project, place):
    make_venv(project / place, project)
    check = shlex.quote(f"{place}/bin/where")
    tree = Tree(project).prepare(check)
    assert tree.run(check) == [tree.thing, f"{tree.root}/{place}"]
    assert tree.environment.folders() == [f"{place}/"]


def test_an_environment_made_under_a_linked_name_of_the_checkout_is_repointed(project, folder):
    (link := folder / "link").symlink_to(project)
    venv = make_venv(link / ".venv", link, "finder")
    tree = Tree(project).prepare(f"{venv}/bin/where", inherited=shell(venv))
    for command in ("where", f"{venv}/bin/where"):
        assert tree.run(command, shell(venv)) == [tree.thing, f"{tree.root}/.venv"]


def test_a_venv_that_is_a_link_to_elsewhere_becomes_a_copy(project, folder):
    (project / ".venv").symlink_to(make_venv(folder / "outside", project))
    write(project, {".worktreeinclude": ".venv\n*.env\n", "local.env": ""})
    assert files_to_include(project, "") == ["local.env"]
    tree = Tree(project).prepare(".venv/bin/where")
    assert tree.run(".venv/bin/where") == [tree.thing, f"{tree.root}/.venv"]


@pytest.mark.parametrize("style", ["pth", "finder"])
@pytest.mark.parametrize("check", ["where", "{}/bin/where", ". {}/bin/activate && where"])
def test_an_outside_environment_gets_a_layer(project, folder, style, check):
    venv = make_venv(folder / "outside", project, style)
    inherited, check = shell(venv if check == "where" else None), check.format(venv)
    tree = Tree(project).prepare(check, inherited=inherited)
    module, prefix = tree.run(f"{check} && python3 -V >/dev/null", inherited)
    assert module == tree.thing
    assert Path(prefix).parent == Path(f"{tree.root}.env")
    found = tree.run(f"{prefix}/bin/python -c 'import library, sys; print(library, sys.path)'")[0]
    assert f"{venv}/{LIBRARY}/library" in found
    assert str(project) not in found
    tree.environment.remove()
    assert not Path(prefix).exists()


def test_a_plain_python_that_has_the_checkout_in_the_users_site_gets_a_layer(project, folder):
    install(folder / "home/.local", project)
    program(folder / "home/.local/bin/where").write_text(f"#!{BASE_PYTHON}\n{WHERE}")
    program(folder / "shims/python", f'exec {BASE_PYTHON} "$@"')  # as pyenv has
    inherited = shell(PATH=f"{folder}/shims:{folder}/home/.local/bin:{os.defpath}")
    tree = Tree(project).prepare("where", inherited=inherited)
    for command in ("where", "python ~/.local/bin/where", "~/.local/bin/where"):
        assert tree.run(command, inherited)[0] == tree.thing
    tool = f"{make_venv(folder / 'tool', folder)}/bin/python -V"  # on the same Python
    assert tree.environment.command(tool) == tool


def test_a_venv_that_shares_its_base_packages_does_not_get_the_checkout_from_there(project, folder):
    install(folder / "home/.local", project)
    venv = make_venv(project / ".venv", project, "pth", "--system-site-packages")
    (venv / LIBRARY / "_thing.pth").unlink()
    tree = Tree(project).prepare(".venv/bin/where")
    assert tree.run(".venv/bin/where")[0] == tree.thing


def test_what_the_editable_install_built_and_an_ignored_lock_file_come_along(project):
    make_venv(project / ".venv", project)
    built = ["src/thing.egg-info/PKG-INFO", "src/thing/_version.py", "uv.lock"]
    write(project, dict.fromkeys([*built, "secret.env", "build/old.py"], ""))
    tree = Tree(project).prepare(".venv/bin/where")
    assert tree.environment.files() == ["src/thing.egg-info/", *built[1:]]
    assert all((tree.root / path).is_file() for path in built)


def test_variables_that_lead_into_the_checkout_are_moved(project):
    write(project, {"only.env": ""})
    inherited = shell(
        PYTHONPATH=f"{project}/src:/lib", A=f"{project}/a.txt", B=f"{project}/only.env"
    )
    tree = Tree(project).prepare("true", inherited=inherited)
    variables = tree.environment.variables(inherited)
    variables.pop("PATH", None)
    assert variables == {"PYTHONPATH": f"{tree.root}/src:/lib", "A": f"{tree.root}/a.txt"}


def test_a_copy_of_the_project_in_the_environment_is_refused_unless_a_command_installs(project):
    make_venv(project / ".venv", project, "copy")
    tree = Tree(project)
    with pytest.raises(HiCodexError, match=r"installed as a copy.*pip install -e"):
        tree.prepare(".venv/bin/where")
    tree = Tree(project, "other").prepare(".venv/bin/where", ".venv/bin/pip install .")
    install(tree.root / ".venv", tree.root, "copy")  # as that set-up would
    with pytest.raises(HiCodexError, match="installed as a copy"):
        tree.environment.verify(shell())


def test_an_editable_install_that_needs_the_checkouts_build_folder_is_refused(project):
    venv = make_venv(project / ".venv", project)
    write(project, {"build/cp3/build.ninja": ""})
    write(venv / LIBRARY, {"_thing_editable_loader.py": f"install('{project}/build/cp3')"})
    with pytest.raises(HiCodexError, match=r"needs .*build/cp3.*worktree\.setup"):
        Tree(project).prepare(".venv/bin/where")


def test_what_a_setup_made_lead_into_the_checkout_is_repointed_or_refused(project):
    tree = Tree(project).prepare("env/bin/where")
    make_venv(tree.root / "env", project)
    tree.environment.verify(shell())
    assert tree.run("env/bin/where")[0] == tree.thing
    assert tree.environment.folders() == ["env/"]
    write(project, {"node_modules/a/index.js": ""})
    (tree.root / "node_modules").symlink_to(project / "node_modules")
    with pytest.raises(HiCodexError, match="is a link to your own"):
        tree.environment.verify(shell())


def test_nothing_that_the_agent_left_in_an_older_worktree_is_run_or_followed(project, folder):
    make_venv(project / "src/.venv", project)
    tree, outside = Tree(project), make_venv(folder / "outside", project)
    shutil.rmtree(tree.root / "src")
    (tree.root / "src").symlink_to(outside)
    write(tree.root, {"env/pyvenv.cfg": "include-system-site-packages = true"})
    (tree.root / "env/lib").symlink_to(outside / "lib")
    program(tree.root / "env/bin/python", f"touch {outside}/ran")
    (tree.root / "env/bin/where").symlink_to(outside / "bin/where")
    before = contents(outside)
    tree.prepare("true")
    tree.environment.verify(shell())
    tree.environment.remove(pool="batch")
    assert contents(outside) == before


def test_node_modules_of_a_workspace_lead_into_the_worktree(project, folder):
    node = needs.program("node")
    commit(project, {"packages/a/index.js": "", "packages/b/index.js": "", "package.json": "{}"})
    write(folder, {"sibling/index.js": ""})
    inner = project / "packages/b/node_modules"
    program(inner / ".bin/tool", f'export NODE_PATH="{project}/node_modules"; echo "$NODE_PATH"')
    (project / "node_modules").mkdir()
    (inner / "relative").symlink_to("../../a")
    (project / "node_modules/absolute").symlink_to(project / "packages/a")
    (project / "node_modules/sibling").symlink_to("../../sibling")
    tree = Tree(project, "a tree").prepare("true")
    names = "['relative', 'absolute', 'sibling']"
    found = tree.run(
        f'cd packages/b; {node} -e "{names}.map(n => console.log(require.resolve(n)))"'
    )
    assert found == [*[f"{tree.root}/packages/a/index.js"] * 2, f"{folder}/sibling/index.js"]
    assert tree.run("packages/b/node_modules/.bin/tool") == [f"{tree.root}/node_modules"]
    assert tree.environment.folders() == ["node_modules/", "packages/b/node_modules/"]


def test_a_package_that_pnpm_has_injected_is_refused(project):
    commit(project, {"packages/a/package.json": "{}"})
    write(project, {"node_modules/.pnpm/a@file+packages+a/node_modules/a/index.js": ""})
    with pytest.raises(HiCodexError, match="a copy of packages/a"):
        Tree(project).prepare("pnpm test")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Cargo.toml", '\ufeff[dependencies]\r\nx = {{ path = "{}" }}\r\n'),
        ("go.mod", "module m // not => ./this\nreplace x => {}\n"),
        ("go.work", "use (\r\n\t.\r\n\t{}\r\n)\r\n"),
    ],
)
def test_a_dependency_by_path_must_be_in_the_worktree_or_outside_both(project, folder, name, text):
    (folder / "sibling").mkdir()

    def prepare(path, tree):
        commit(project, {"go.mod": "module m\n"} | {name: text.format(path)})
        Tree(project, tree).prepare("true")

    prepare("./src", "inside")
    prepare(folder / "sibling", "outside")
    with pytest.raises(HiCodexError, match="would test your checkout"):
        prepare(project / "src", "absolute")
    with pytest.raises(HiCodexError, match="ln -s") as refusal:
        prepare("../sibling", "beside")
    sh(folder, str(refusal.value).split("`")[1])
    Tree(project, "mended").prepare("true")


def test_cargo_does_not_share_its_output_with_the_checkout(project, folder):
    commit(project, {"Cargo.toml": ""})
    assert "CARGO_TARGET_DIR" not in Tree(project).prepare().environment.variables(shell())
    write(folder, {"home/.cargo/config.toml": '[build]\ntarget-dir = "/shared"'})
    tree = Tree(project, "other").prepare()
    assert tree.environment.variables(shell())["CARGO_TARGET_DIR"].startswith(f"{tree.root}/")


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("sh {}/local.env", "worktreeinclude"),
        ("pytest src/test_new.py::test_it", "Commit it"),
        ("~/check", "runs `cd /"),
        ("cat '{0.parent}'/work/a.txt", "relative path"),
        ("conda install numpy", "your own environment"),
    ],
)
def test_a_command_that_would_not_test_the_worktree_is_refused(project, folder, command, remedy):
    write(project, {"local.env": "", "src/test_new.py": ""})
    program(folder / "home/check", f"cd {project} && make test")
    with pytest.raises(HiCodexError, match=remedy):
        Tree(project).prepare(command.format(project))


def test_a_check_that_a_resume_adds_is_held_to_the_same_rule(project, folder):
    make_venv(project / ".venv", project)
    outside = make_venv(folder / "outside", project)
    tree = Tree(project).prepare("true").prepare("true", ".venv/bin/where", "python3 -V")
    with pytest.raises(HiCodexError, match="outside imports your checkout"):
        tree.prepare(f"{outside}/bin/where")


def test_a_command_may_name_what_it_makes_and_copy_from_the_checkout(project):
    write(project, {"local.env": "mine", "build/out.js": "", "logs/last": ""})
    setup = f"cp {project}/local.env {project}/src/"
    tree = Tree(project).prepare("make && node build/out.js > logs/last", "sh new.sh", setup)
    tree.run(setup)
    assert (tree.root / "src/local.env").read_text() == "mine"


@pytest.mark.parametrize(
    "spelling",
    ["~/my\\ work", '"$HOME/my work"', '"$HOME"/my\\ work', "'{}/my work'", "${{HOME}}/link"],
)
def test_a_command_stays_right_however_it_spells_the_checkout(folder, spelling):
    project, root = folder / "home/my work", folder / 'it\'s "a" $tree'
    project.mkdir()
    (folder / "home/link").symlink_to(project)
    command = f"printf '%s\\n' {spelling.format(folder / 'home')}/a"
    assert sh(folder, Environment(project, root).command(command)) == f"{root}/a"


def test_a_message_keeps_the_paths_that_the_worktree_lacks(project):
    write(project, {"data.env": ""})
    tree = Tree(project)
    same = f"{project}/data.env, {project}-old/a.txt, {project}/../x, /x{project}/a.txt"
    text = "Mend {0}/a.txt, add `{0}/new.py`, 修改{0}/src and stay in {0}."
    assert tree.environment.message(same) == same
    assert tree.environment.message(text.format(project)) == text.format(tree.root)


def test_changed_dependencies_are_named_and_caches_are_not(project):
    write(project / "node_modules", dict.fromkeys(["a/edited.js", "a/gone.js", "a/same.js"], "1"))
    tree = Tree(project).prepare()
    write(tree.root / "node_modules", {"a/edited.js": "22", "a/new.js": "", ".cache/x": ""})
    (tree.root / "node_modules/a/gone.js").unlink()
    tree.prepare()  # a resume forgets nothing
    changed = [f"node_modules/a/{name}.js" for name in ("edited", "gone", "new")]
    assert tree.environment.changed_files() == changed
    tree.environment.mark_unchanged()
    assert tree.environment.changed_files() == []


def test_dependencies_can_come_from_another_worktree(project):
    make_venv(project / ".venv", project, "finder")
    first = Tree(project).prepare()
    write(first.root / ".venv" / LIBRARY, {"added.py": ""})
    write(first.root, {"node_modules/new.js": ""})
    second = Tree(project, "second").prepare(source=first.root)
    assert second.environment.folders() == [".venv/", "node_modules/"]
    assert second.run(".venv/bin/python -c 'import added'; .venv/bin/where")[0] == second.thing


@pytest.mark.parametrize("spoiler", [None, "the agent", "a set-up", "the user"])
def test_a_later_task_takes_an_environment_only_if_nothing_changed_it(project, spoiler):
    venv = make_venv(project / ".venv", project, "finder")
    library = f".venv/{LIBRARY}/library/__init__.py"
    first = Tree(project, "task-1").prepare(pool="batch")
    first.run(".venv/bin/where; .venv/bin/python -c 'import library'")
    made = (first.root / library).stat().st_ctime_ns
    if spoiler:
        write((venv if spoiler == "the user" else first.root / ".venv") / LIBRARY, {"new.py": ""})
    if spoiler == "a set-up":
        write(first.root, {"pyproject.toml": "# with one more dependency"})
        first.environment.mark_unchanged()
    first.environment.remove(pool="batch")
    second = Tree(project, "task-2").prepare(pool="batch")
    assert ((second.root / library).stat().st_ctime_ns == made) == (not spoiler)
    assert not list((second.root / library).parent.rglob("*.pyc"))
    assert (second.root / ".venv" / LIBRARY / "new.py").exists() == (spoiler == "the user")
    assert second.run(".venv/bin/where") == [second.thing, f"{second.root}/.venv"]
    assert second.environment.changed_files() == []
    second.environment.remove(pool="batch")
    remove_pool(second.root.parent, "batch")
    assert sorted(path.name for path in second.root.parent.iterdir()) == ["task-1", "task-2"]


def test_removing_copes_with_a_worktree_that_is_gone(project):
    write(project, {"node_modules/a.js": ""})
    tree = Tree(project).prepare()
    shutil.rmtree(tree.root)
    tree.environment.remove(pool="batch")
    assert list(tree.root.parent.iterdir()) == []


def test_only_what_a_tool_can_make_again_counts_as_a_dependency_or_cache(folder):
    write(folder, {"env/pyvenv.cfg": "", "target/CACHEDIR.TAG": ""})
    again = "env/ env/bin/x target/debug/x .venv/bin/pytest a/node_modules/ a.egg-info/ .coverage"
    own = "build/ dist/x lib/util.py results/ .coveragerc node_modules.txt other/target/ .env"
    assert all(is_dependency_or_cache(folder, path) for path in again.split())
    assert not any(is_dependency_or_cache(folder, path) for path in own.split())


def test_manifests_are_known_at_any_depth():
    known = "a/pyproject.toml requirements-dev.txt requirements/test.in web/package.json go.sum"
    assert all(map(is_manifest, known.split()))
    assert not any(map(is_manifest, ["docs/requirements.md", "my_setup.py", "src/lock.py"]))
