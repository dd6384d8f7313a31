import os

import pytest

slow = pytest.mark.skipif(not os.environ.get("JAXDEBIAS_SLOW"), reason="set JAXDEBIAS_SLOW=1")
