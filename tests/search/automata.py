from avsr.search.automaton import Arc, Automaton


def chain(tokens):
    """The automaton that accepts exactly one token sequence."""
    arcs = [Arc(node, node + 1, token) for node, token in enumerate(tokens)]
    return Automaton(len(arcs) + 1, arcs, frozenset([len(arcs)]))
