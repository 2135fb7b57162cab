"""Every read model of this release."""

from projections.audit import audit
from projections.channels import channels
from projections.messages import messages

PROJECTIONS = {projection.name: projection for projection in (audit, channels, messages)}
