"""The one door to the LLM: state requests, receive validated answers.

Resuming, budgets and the choice between live calls, batches and files all live behind `Door.ask`.
"""

from featurechoice.llm.budget import CostEstimate
from featurechoice.llm.door import Door
from featurechoice.llm.job import BudgetSpent
from featurechoice.llm.request import Request
from featurechoice.llm.settings import CallOptions, Settings, parse_prices
from featurechoice.llm.store import Usage

__all__ = [
    "BudgetSpent",
    "CallOptions",
    "CostEstimate",
    "Door",
    "Request",
    "Settings",
    "Usage",
    "parse_prices",
]
