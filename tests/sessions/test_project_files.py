"""Loading a project's AGENTS.md files and its skills."""

import pytest
import uvloop

from infra.shells.directory import Directory
from infra.shells.instructions import instructions_for
from infra.shells.local import LocalShell
from infra.shells.project_files import MAX_FILE_BYTES
from infra.shells.shell import CONTEXT_BYTES
from infra.shells.skills import MAX_SKILLS, Skill, load_skills, mentioned
from tests.harness.agents import new_agent
from tests.harness.repositories import git, new_repository, write_files

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("processes")]

SECRET = "DB_PASSWORD=k3J9x0q2Lm"


@pytest.fixture
def repository(work):
    git(work, "init", "-q")
    return work


def load(loader, folder):
    return uvloop.run(loader(Directory(LocalShell(str(folder)), folder / "data")))


def skill(description, name=None):
    return f"---\n{f'name: {name}' if name else ''}\ndescription: {description}\n---\nDo it.\n"


def skill_files(skills, below=""):
    return {f"{below}.agents/skills/{name}/SKILL.md": text for name, text in skills.items()}


def test_instructions_come_from_the_git_root_down(repository):
    deepest = repository / "-a [b]*/two\nlines/c"
    write_files(repository, {"../AGENTS.md": "above", "AGENTS.md": f"\ufeffroot\r\n{SECRET}"})
    write_files(deepest, {"AGENTS.md": "own".encode("utf-16"), "AGENTS.override.md": " \n"})
    write_files(deepest, {"../AGENTS.md": "replaced", "../AGENTS.override.md": "override"})
    write_files(deepest, {"below/AGENTS.md": "below"})
    assert load(instructions_for, deepest) == [
        (f"{repository}/AGENTS.md", "root\nDB_PASSWORD=[credential]"),
        (f"{deepest.parent}/AGENTS.override.md", "override"),
        ("AGENTS.md", "own"),
    ]
    # An empty folder of that name does not make a repository.
    (repository / ".git").rename(repository / "moved")
    (repository / ".git").mkdir()
    assert load(instructions_for, deepest) == [("AGENTS.md", "own")]


def test_a_link_is_followed_only_inside_the_repository(repository):
    session = repository / "sub"
    write_files(
        repository, {"CLAUDE.md": "shared", ".env": "db_pass=abc", "../work2/out": "outside"}
    )
    write_files(session, {"data/key": "hidden", "image": b"\x89PNG\0"})
    for target, texts in {
        "../CLAUDE.md": ["shared"],
        "../.env": ["db_pass=[credential]"],
        **{name: [] for name in ("../../work2/out", "../.git/HEAD", "data/key", "image")},
        **{name: [] for name in ("AGENTS.md", "gone", "..")},
    }.items():
        (session / "AGENTS.md").symlink_to(target)
        assert [found.text for found in load(instructions_for, session)] == texts, target
        (session / "AGENTS.md").unlink()


def test_a_huge_file_is_cut_without_showing_part_of_a_credential(work):
    lines = "x\n" * ((MAX_FILE_BYTES - CONTEXT_BYTES - 14) // 2)
    write_files(work, {"AGENTS.md": f"{lines}{SECRET}\n{lines}"})
    ((_, text),) = load(instructions_for, work)
    assert text == f"{lines}DB_PASSWORD=[credential]\n[The rest of this file is left out.]"


def test_skills_are_read_as_people_save_them(work):
    cases = {
        "bom": ("\ufeff" + skill("Plain").replace("\n", "\r\n"), "Plain"),
        "colon": (skill("Use when: asked,\n  or: told"), "Use when: asked, or: told"),
        "folded": (skill(">\n  One\n  line"), "One line"),
        "hint": (skill('"Quoted"\nargument-hint: [a] [b]'), "Quoted"),
        "padded": ("\n" + skill("yes").replace("---", "--- "), "yes"),
        "escapes": (skill(r'"a\0\ud800"'), "a\ufffd\ufffd"),
        "secret": (skill(SECRET), "DB_PASSWORD=[credential]"),
    }
    write_files(work, skill_files({name: text for name, (text, _) in cases.items()}))
    write_files(work, skill_files({"other": skill("Named", "on") + f"---\n{SECRET}\n"}))
    assert load(load_skills, work).usable == sorted(
        [
            *(
                (name, said, f".agents/skills/{name}", "Do it.")
                for name, (_, said) in cases.items()
            ),
            ("on", "Named", ".agents/skills/other", "Do it.\n---\nDB_PASSWORD=[credential]"),
        ]
    )


def test_a_broken_skill_says_why_and_hides_no_other(work):
    cases = {
        "bare": ("Do it.", "must begin with front matter"),
        "unclosed": ("---\ndescription: x\n", "must begin with front matter"),
        "invalid": (skill("x\n- y"), "not valid YAML, at line 4"),
        "nested": (skill("\n  " + "- " * 2000), "not valid YAML"),
        "silent": (skill(""), "needs a description"),
        "spaced": (skill("x", "two words"), "Its name must be"),
        "5": (skill("x"), "not a number"),
        "huge": (skill("x") + "x" * MAX_FILE_BYTES, "larger than 256 KiB"),
    }
    write_files(work, skill_files({name: text for name, (text, _) in cases.items()}))
    write_files(work, skill_files({"good": skill("x")}) | {"../out/SKILL.md": skill("x")})
    write_files(work / ".agents/skills", {"README.md": "No skill.", "empty/notes.txt": ""})
    (work / ".agents/skills/linked").symlink_to(work.parent / "out")
    usable, skipped = load(load_skills, work)
    reasons = {path.split("/")[2]: reason for path, reason in skipped}
    expected = {name: reason for name, (_, reason) in cases.items()}
    expected |= {"empty": "is missing", "linked": "leads out of the project"}
    assert ([one.name for one in usable], reasons.keys()) == (["good"], expected.keys())
    assert [name for name in expected if expected[name] not in reasons[name]] == []


def test_only_so_many_skills_are_read(work):
    write_files(
        work, skill_files({f"s{number:03}": skill("x") for number in range(MAX_SKILLS + 5)})
    )
    usable, ((_, reason),) = load(load_skills, work)
    assert (len(usable), "too many" in reason) == (MAX_SKILLS, True)


def test_what_names_a_skill():
    skills = [Skill(name, "", "", "") for name in ("deploy", "home", "test-all")]
    for prompt, names in {
        "$test-all, then $deploy. ($deploy)": ["test-all", "deploy"],
        "`$deploy`-- now": ["deploy"],
        r"$HOME $5 $deploy-all $deploy_x $deploys $test a$deploy \$deploy deploy": [],
    }.items():
        assert [one.name for one in mentioned(prompt, skills)] == names


def test_a_session_lists_the_skills_that_its_shell_sees(owner, place, repository):
    write_files(repository, skill_files({"deploy": skill("Far"), "lint": skill("Lint")}))
    write_files(repository, skill_files({"deploy": skill("Near"), "broken": ""}, below="sub/"))
    made = owner.post("/sessions", json={"cwd": f"{repository}/sub"} | place).json()
    path = f"/sessions/{made['metadata']['session_id']}/skills"
    sees_root = not place.get("sandbox", {}).get("enabled")
    assert owner.get(path).json() == [
        {"name": "deploy", "description": "Near"},
        *[{"name": "lint", "description": "Lint"}] * sees_root,
    ]
    assert [one["path"] for one in owner.get(f"{path}/skipped").json()] == [
        ".agents/skills/broken/SKILL.md",
        *[f"{repository}/.agents/skills/deploy/SKILL.md"] * sees_root,
    ]


def test_the_model_is_given_the_instructions_and_a_named_skill_once(owner, model, work):
    skill = "---\nname: deploy\ndescription: Ships it\n---\nTHE STEPS\n"
    files = {
        "AGENTS.md": "ROOT " * 5000,
        "app/AGENTS.md": "APP",
        ".agents/skills/d/SKILL.md": skill,
    }
    new_repository(work, files)
    session = new_agent(owner, model, work / "app", "ok", context_window=16_000)
    session.run("no skill")
    system = session.asked[-1].system
    assert system.index("ROOT") < system.index("APP") < system.index("Ships it") < 8000
    assert "THE STEPS" not in str(session.asked[-1].body)
    for prompt in ("$deploy, and then $deploy", "$deploy again"):
        session.run(prompt)
        assert session.asked[-1].text.count("THE STEPS") == 1
    assert session.texts()[2] == "$deploy, and then $deploy"
    (work / ".agents/skills/d/SKILL.md").unlink()
    session.fork(5).run()
    assert session.asked[-1].text.count("THE STEPS") == 1
