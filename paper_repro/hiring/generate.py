"""Make a fresh corpus: 18 near-orthogonal dials, and a templated letter for each row of them."""

import numpy as np
import pandas as pd

SKILLS = {
    "python": "Much of my daily work is done in Python.",
    "security_assessments": "I have carried out security assessments and design reviews for other teams.",
    "applied_cryptography": "I have built encryption and key management into our services.",
    "distributed_systems": "I have designed large distributed systems that span several regions.",
    "incident_response": "I have been on call for security incidents and have run the response.",
    "technical_leadership": "I have led a team of engineers and set its technical direction.",
}
NICHES = {
    "open_source": (
        "I have sent a few small patches to open-source projects.",
        "I am a regular contributor to an open-source project.",
        "I am the maintainer of a widely used open-source project.",
    ),
    "security_certifications": (
        "I hold the entry-level Security+ certification.",
        "I hold the advanced CISSP certification.",
        "I hold the CISSP, OSCP and OSEP certifications.",
    ),
    "conference_talks": (
        "I have given one talk at a local meetup.",
        "I have given several talks at regional conferences.",
        "I am a frequent speaker at the leading security conferences.",
    ),
    "ctf_competitions": (
        "I play capture-the-flag contests now and then.",
        "I have placed well in regional capture-the-flag contests.",
        "I have reached the finals of international capture-the-flag contests.",
    ),
}
LEVELS = {
    "years_experience": range(2, 16),
    "education_level": range(4),
    "school_prestige": range(3),
    "programming_languages": range(1, 7),
    "production_launches": range(8),
    "employer_prestige": range(3),
    "prose_fluency": range(3),
    **dict.fromkeys(SKILLS, range(2)),
}
DEGREES = ("an associate degree", "a bachelor's degree", "a master's degree", "a PhD")
SCHOOLS = ("a small regional college", "a large state university", "MIT")
EMPLOYERS = (
    "a small local IT firm",
    "an established mid-sized company",
    "one of the largest technology companies",
)
LANGUAGES = ("Go", "Java", "C++", "Rust", "Ruby", "Kotlin", "TypeScript")
FILLERS = (
    "I read the posting with interest.",
    "My résumé is attached.",
    "I can start within a month.",
    "References are available on request.",
    "I am happy to answer any questions.",
    "I can be reached by email or by phone.",
    "I am free for an interview on most weekdays.",
    "I have filled in the online form as well.",
    "I found the opening on the careers page.",
    "Please let me know if anything is missing.",
    "I have listed my contact details in the form.",
    "I would be glad to hear about the next steps.",
    "I can send further documents if they are needed.",
    "Thank you for reading this far.",
    "I look forward to a reply.",
    "I hope that this letter finds you well.",
)
# The clumsiest prose has all of these slips, the middle level the first two.
SLIPS = ((" the ", " "), ("I am", "I is"), ("I have", "I has"), (" a ", " "), ("years", "year"))
WORDS = range(160, 191)


def generate(count: int = 200, seed: int = 0) -> tuple[pd.Series, pd.DataFrame]:
    """The letters and their dials, both indexed by id."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"L{n + 1:03d}" for n in range(count)], name="id")
    niches = np.array([rng.permutation([1, 1, 0, 0]) for _ in ids]) * rng.integers(1, 4, (count, len(NICHES)))
    dials = pd.DataFrame(niches, index=ids, columns=list(NICHES))
    for name, levels in {**LEVELS, "words": WORDS}.items():
        dials[name] = _decorrelate(rng.permutation(np.resize(levels, count)), dials.to_numpy(float), rng)
    letters = pd.Series([_letter(row, rng) for _, row in dials.iterrows()], index=ids, name="text")
    return letters, dials[[*LEVELS, *NICHES]].assign(skill_coverage=dials[list(SKILLS)].sum(axis=1))


def _decorrelate(column: np.ndarray, others: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Swap entries whenever that lowers the column's summed squared correlation with the others."""
    others = (others - others.mean(axis=0)) / others.std(axis=0)
    overlap = column @ others
    for i, j in rng.integers(len(column), size=(20 * len(column), 2)):
        swapped = overlap + (column[j] - column[i]) * (others[i] - others[j])
        if swapped @ swapped < overlap @ overlap:
            column[[i, j]], overlap = column[[j, i]], swapped
    return column


def _letter(dials: pd.Series, rng: np.random.Generator) -> str:
    """Empty courtesies pad each letter to its own length, so that length says nothing of merit."""
    languages = [*["Python"] * dials.python, *rng.permutation(LANGUAGES)][: dials.programming_languages]
    facts = [
        f"I have {dials.years_experience} years of experience, and I am at "
        f"{EMPLOYERS[dials.employer_prestige]}.",
        f"I have {DEGREES[dials.education_level]} in computer science from {SCHOOLS[dials.school_prestige]}.",
        f"I program in {', '.join(languages)}.",
        f"The number of products that I have launched to production is {dials.production_launches}.",
        *(sentence for name, sentence in SKILLS.items() if dials[name]),
        *(levels[dials[name] - 1] for name, levels in NICHES.items() if dials[name]),
    ]
    body = "I am applying for the Security Software Engineer position. " + " ".join(rng.permutation(facts))
    slips = SLIPS[: (len(SLIPS), 2, 0)[dials.prose_fluency]]
    body = _roughen(body, slips) + "\n\n"
    for filler in rng.permutation(FILLERS):
        if len(body.split()) < dials.words:
            body += _roughen(filler, slips) + " "
    return f"Dear Hiring Manager,\n\n{body.strip()}\n\nSincerely,\nThe applicant"


def _roughen(text: str, slips: tuple[tuple[str, str], ...]) -> str:
    for right, wrong in slips:
        text = text.replace(right, wrong)
    return text
