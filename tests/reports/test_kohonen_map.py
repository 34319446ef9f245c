from gymnasium.spaces import Discrete
from matplotlib.text import Text

from resonant import KohonenActorCritic
from resonant.reports.curves import image_bytes
from resonant.reports.kohonen_map import draw_map


def texts(states):
    agent = KohonenActorCritic.from_spaces(
        Discrete(100), Discrete(2), seed=0, feature_names=["$\\oops{$"], action_names=["_$a^$", "b"]
    )
    for state in states:
        agent.act(state)
        agent.observe(0, state, True, False, action=0)
    figure = draw_map(agent)
    figure.draw_without_rendering()  # it fails if a name is read as mathematics
    assert image_bytes(figure).startswith(b"\x89PNG")
    return [text.get_text() for text in figure.findobj(Text)]


def test_each_area_is_labelled_with_its_state_and_action():
    labels = [text for text in texts([5, 9]) if "→" in text]
    assert len(labels) == 2
    assert "oops" in labels[0] and "= 5" in labels[0] and "_$a^$" in labels[0] and "(35)" in labels[0]


def test_a_large_map_labels_its_most_visited_states():
    shown = texts([*range(100), 77])
    labels = [text for text in shown if "→" in text]
    assert len(labels) == 12 and "= 77" in labels[0]
    assert "All 100 areas" in shown


def test_an_untrained_agent_has_an_empty_map():
    assert "No area is learnt yet" in texts([])
