import pytest

from wslcuda.hosts import wsl


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16", "utf-8"])
def test_wsl_exes_words_are_read_in_any_of_its_encodings(encoding):
    assert (
        wsl.decode_output("* Ubuntu  Wird ausgeführt  2\r\n".encode(encoding))
        == "* Ubuntu  Wird ausgeführt  2\n"
    )
