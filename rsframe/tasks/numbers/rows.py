"""What a row keeps in regression: the target, the certified value, and the radius between them."""

from typing import Any

import numpy as np

from rsframe.models.task.rows import Rows
from rsframe.tasks.numbers.certificate import ValueCertificate


class NumberRows(Rows):
    def correct_radius(self, certificate: ValueCertificate, target: Any) -> float | None:
        return certificate.radius_for(target)

    def result_keys(self, certificate: ValueCertificate, target: Any) -> dict[str, Any]:
        value = np.ravel(certificate.value).tolist()
        return {"value": value} | super().result_keys(certificate, target)
