from hypothesis import given, settings
from hypothesis import strategies as st

from tg_textgraph.taxonomy import Node, Taxonomy
from tg_textgraph.taxonomy.arrays import TreeArrays

TREES = st.recursive(
    st.builds(Node, st.just("twin")),
    lambda trees: st.lists(trees, max_size=3).map(lambda below: Node("twin", children=below)),
    max_leaves=8,
)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(TREES)
def test_the_arrays_agree_with_a_walk_of_the_tree(root):
    tree = TreeArrays(root)
    taxonomy = Taxonomy(root)
    assert list(map(id, tree.nodes)) == list(map(id, [root, *taxonomy]))
    assert tree.depths.tolist() == [0, *(len(path) for path, _ in taxonomy.paths())]
    assert tree.parents[0] == -1
    for number, node in enumerate(tree.nodes):
        children = set(map(id, node.children))
        below = set(map(id, [node, *node.descendants()]))
        is_child = [id(other) in children for other in tree.nodes]
        assert (tree.parents == number).tolist() == is_child
        assert tree.children.toarray()[number].tolist() == is_child
        assert tree.subtrees.toarray()[number].tolist() == [id(n) in below for n in tree.nodes]
