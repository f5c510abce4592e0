from types import SimpleNamespace

import pytest

from wslcuda.hosts.sudo import SudoPrompt
from wslcuda.target import Problem


def link(password, **settings):
    tried = []

    def refusal(become):
        tried.append(become.password)
        return None if become.password == password else ["Sorry."]

    return SimpleNamespace(
        become=None,
        greeting={"sudo": "/usr/bin/sudo.ws", "is_root": False},
        get_variable=lambda name, *_: settings.get(name),
        try_become=refusal,
        call=lambda *_, **__: False,
        tried=tried,
    )


def test_one_password_serves_the_fleet_and_is_tried_once_where_it_is_wrong():
    answers = ["right", "typo"]
    prompt = SudoPrompt(answers.pop)
    links = [link(None), link("right"), link("right"), link("own", become_password="own")]
    for host in links:
        prompt.set_up_become(host, needs_root=True)
    assert [host.become.password for host in links] == [None, "right", "right", "own"]
    assert links[1].become.program == "/usr/bin/sudo.ws"
    odd = link("another")
    with pytest.raises(Problem) as caught:
        prompt.set_up_become(odd, needs_root=True)
    assert (odd.tried, "ansible_become_password" in caught.value.hint) == ([None, "right"], True)
