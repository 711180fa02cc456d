import pytest

from dev.drill.poller import ids_to_delete


@pytest.mark.parametrize(
    ("response", "deleted"),
    [
        (None, {"a", "b"}),
        ({"batchItemFailures": None}, {"a", "b"}),
        ({"batchItemFailures": [{"itemIdentifier": "a"}]}, {"b"}),
        ({"batchItemFailures": [{"itemIdentifier": "unknown"}]}, set()),
        ({"batchItemFailures": [{"id": "a"}]}, set()),
    ],
)
def test_a_response_is_read_as_lambda_reads_it(response, deleted):
    assert ids_to_delete(response, {"a", "b"}) == deleted
