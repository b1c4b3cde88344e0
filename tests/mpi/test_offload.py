"""Levels of evidence for hardware matching. No card is here, so the upper ones use mock signs."""

import os
from dataclasses import replace

import pytest

from support import PROBED, UCX

REQUEST = {"UCX_RC_MLX5_TM_ENABLE": "y", "UCX_WARN_UNUSED_ENV_VARS": "n"}
UNPROBED_UCX = replace(UCX, env_script=None)


def observe(stack, fault=None):
    first = stack.measure("tagmatch_latency", "-m 1 -i 2", fault=fault).records[0]
    warnings = [text for text in first["warnings"] if "hardware matching" in text]
    return first["environment"]["offload"], "".join(warnings)


@pytest.fixture
def mock_card(tmp_path):
    tool = tmp_path / "ucx_info"
    tool.write_text("#!/bin/sh\necho '#  tag_max_outstanding: 1024'\n")
    tool.chmod(0o755)
    return {"PATH": f"{tmp_path}:{os.environ['PATH']}", **REQUEST}


@pytest.mark.parametrize("variables", [{}, REQUEST | {"UCX_RC_MLX5_TM_ENABLE": "n"}])
def test_without_a_request_nothing_is_claimed(variables):
    offload, warning = observe(UCX.using(**variables))
    assert (offload["evidence"], offload["requested"], warning) == ("unknown", False, "")


@pytest.mark.parametrize("stack", [UCX, UNPROBED_UCX], ids=["probe", "stock"])
def test_a_request_without_a_card_is_a_plain_warning(stack):
    offload, warning = observe(stack.using(**REQUEST))
    assert (offload["evidence"], offload["capable"]) == ("requested", False)
    assert "no card that can do it" in warning


def test_a_request_under_ob1_is_a_warning():
    offload, warning = observe(PROBED.using(**REQUEST))
    assert offload["evidence"] == "requested" and "--mca pml ucx" in warning


def test_a_request_on_one_rank_is_not_a_request():
    command = [UCX.build / "bin/tagmatch_latency", "-m", 1, "-i", 2, "--json", "-"]
    first = UCX.launch(1, *command, ":", "-np", 1, "env", "UCX_TM_ENABLE=y", *command).records[0]
    assert first["environment"]["offload"]["evidence"] == "unknown"
    assert any("not on every rank" in text for text in first["warnings"])


def test_a_capable_card_is_not_yet_in_use(mock_card):
    offload, warning = observe(UCX.using(**mock_card))
    assert (offload["evidence"], offload["activated"]) == ("capable", False)
    assert "did not activate" in warning
    offload, warning = observe(UNPROBED_UCX.using(**mock_card))
    assert (offload["evidence"], offload["activated"]) == ("capable", None)
    assert "nothing shows" in warning


def test_ucxs_log_shows_activation(mock_card, tmp_path):
    stack = UNPROBED_UCX.using(UCX_LOG_FILE=f"{tmp_path}/ucx.%h.%p.log", **mock_card)
    assert observe(stack)[0]["evidence"] == "capable"
    assert observe(stack, "mock_activation")[0]["evidence"] == "activated"


def test_the_probes_counter_shows_matches(mock_card):
    offload, warning = observe(UCX.using(**mock_card), "mock_hardware_match")
    assert (offload["evidence"], warning) == ("matched", "")
