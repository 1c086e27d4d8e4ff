from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_by_way_of_others():
    """Imports inside functions count too. import-linter orders only the packages."""
    graph = grimp.build_graph("nbspam", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "nbspam.errors" in imports["nbspam.labels"]
    TopologicalSorter(imports).prepare()  # raises an error that names the circle
