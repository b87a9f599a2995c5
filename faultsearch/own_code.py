"""Finds the modules of a user's own code, to ship them and to notice when they change."""

import ast
import hashlib
import inspect
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from pkgutil import resolve_name as resolve_object
from types import ModuleType

STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


def hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def home_of(module: str) -> Path | None:
    """The folder that a module's top-level package is imported from, unless it is installed."""
    top = module.partition(".")[0]
    try:
        spec = None if top in ("faultsearch", "__main__", "") else find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    places = spec.submodule_search_locations or [(spec.origin or "") * spec.has_location]
    home = next((Path(place).resolve().parent for place in places if place), None)
    is_installed = home and {"site-packages", "dist-packages"} & set(home.parts)
    return None if not home or is_installed or home.is_relative_to(STANDARD_LIBRARY) else home


def own_modules(names: Iterable[str]) -> dict[str, Path]:
    """The files of these modules, and of all that they import, if those are not installed."""
    return {name: file for name, file in imports_of(names).items() if file}


def imports_of(names: Iterable[str]) -> dict[str, Path | None]:
    """These modules and all that the user's own among them import. Only those have their files."""
    found: dict[str, Path | None] = {}
    waiting = list(names)
    while waiting:
        if (name := waiting.pop()) in found:
            continue
        found[name] = None
        if not (home := home_of(name)):
            continue
        waiting += filter(None, [name.rpartition(".")[0]])
        stem = home.joinpath(*name.split("."))
        for file in filter(Path.is_file, [stem / "__init__.py", stem.with_name(f"{stem.name}.py")]):
            found[name] = file
            waiting += _imports(name, file)
    return found


def _imports(name: str, file: Path) -> Iterator[str]:
    """Whatever a module's statements may import, and whatever it holds from other modules now."""
    package = name if file.name == "__init__.py" else name.rpartition(".")[0]
    for node in ast.walk(_syntax(file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from [base, *(f"{base}.{alias.name}" for alias in node.names)]
    # A package also holds each of its modules that anything else has imported.
    held = vars(sys.modules[name]) if name in sys.modules and name != package else {}
    for value in list(held.values()):
        if isinstance(value, ModuleType):
            yield value.__name__
        elif inspect.isclass(value) or inspect.isfunction(value):
            yield value.__module__ or ""


def _syntax(file: Path) -> ast.Module:
    return _parsed(file.read_bytes())


@lru_cache(maxsize=256)
def _parsed(source: bytes) -> ast.Module:
    """Without the block that runs only in a script."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # in a module that is never imported, or else that import says so
        return ast.Module([], [])
    is_script = "__name__ == '__main__'"
    tree.body = [
        n for n in tree.body if not (isinstance(n, ast.If) and ast.unparse(n.test) == is_script)
    ]
    return tree


def module_digests(names: Iterable[str]) -> dict[str, str]:
    """A hash of each of `own_modules`, comments and layout aside."""
    return {name: hashed(ast.unparse(_syntax(file))) for name, file in own_modules(names).items()}


def changed_settings(names: Iterable[str]) -> dict[str, dict[str, object]]:
    """By module, what has been set since its import, as by `config.DEPTH = args.depth`.

    These are the plain values that it assigns once, as a literal, and that now differ from that.
    """
    found: dict[str, dict[str, object]] = {}
    for module, file in own_modules(names).items():
        held, tree = getattr(sys.modules.get(module), "__dict__", {}), _syntax(file)
        stores = Counter(
            node.id
            for node in ast.walk(tree)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        )
        found[module] = {
            name: held[name]
            for name, literal in _literals(tree)
            if stores[name] == 1 and _is_plain(held.get(name, ...)) and held[name] != literal
        }
    return found


def _literals(tree: ast.Module) -> Iterator[tuple[str, object]]:
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                with suppress(ValueError, TypeError):
                    yield name, ast.literal_eval(value or ast.Name(name))


def _is_plain(value: object) -> bool:
    if isinstance(value, list | tuple | set | dict):
        return all(map(_is_plain, value.items() if isinstance(value, dict) else value))
    return value is None or isinstance(value, int | float | str | Path)


def keys_read(names: Iterable[str]) -> set[str]:
    """Each text that `own_modules` use as in `x["text"]` or `x.get("text")`."""
    found = set()
    for node in (n for file in own_modules(names).values() for n in ast.walk(_syntax(file))):
        match node:
            case ast.Subscript(_, ast.Constant(str(key)), ast.Load()) | ast.Call(
                ast.Attribute(_, "get" | "pop"), [ast.Constant(str(key)), *_]
            ):
                found.add(key)
    return found


def class_digests(names: Iterable[str]) -> dict[str, str]:
    """For classes named as `package.module:Name`. Each one's module counts even if installed."""
    digests: dict[str, str] = {}
    for name in names:
        home = resolve_object(name).__module__
        digests |= module_digests([name.partition(":")[0], home])
        with suppress(OSError, TypeError):  # a notebook's class has no file
            digests[name] = hashed(ast.unparse(ast.parse(inspect.getsource(sys.modules[home]))))
            digests.pop(home, None)
    return digests


def files_to_ship(names: Iterable[str]) -> dict[str, bytes]:
    """By relative path: the packages of `own_modules` whole, and the loaded ones beside them."""
    tops = {name.partition(".")[0] for name in own_modules(names)}
    homes = set(map(home_of, tops))
    tops |= {name for name in list(sys.modules) if name.isidentifier() and name[:2] != "__"}
    files = {}
    for top in sorted(tops) if homes else ():
        if (home := home_of(top)) and home in homes:
            for path in filter(
                Path.is_file, [home / f"{top}.py", *sorted((home / top).rglob("*.py"))]
            ):
                files[path.relative_to(home).as_posix()] = path.read_bytes()
    return files
