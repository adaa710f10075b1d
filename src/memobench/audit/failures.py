"""Words each failed check as a sentence that gives its cause."""

import re

from memobench.core.audit_result import CheckResult

_CAUSES = {
    # Twins
    "consecutive episodes are twins": (
        "The episodes of one scene can be told apart at the decision, without memory"
    ),
    "there is a twin, with the same video length and limits": (
        "An episode has no twin that matches it in all but the answer, so something else may give that away"
    ),
    "twins that differ in what was watched are byte-identical": (
        "An episode and its twin do not give the policy the same input at the decision"
    ),
    "twins with different answers are shown different videos": (
        "Twins with different answers are shown videos that are too alike, so no policy can beat chance"
    ),
    "the nearest neighbour by state is at chance": "The arm's state at the decision gives the answer away",
    "the nearest neighbour by pixels is at chance": "The images at the decision give the answer away",
    "it starts at the script's step and table, whatever was chosen before": (
        "The question does not start as its script says, so scripts differ between runs or an earlier act "
        "leaves a trace"
    ),
    # Balance
    "guessing from the earlier answers is at chance": (
        "The answers to earlier questions, which every policy gets to see, predict this one"
    ),
    "ruling an option out by the earlier answers is at chance": (
        "The answers to earlier questions exclude one of these options, so name it in `ruled_out`"
    ),
    "the twins of a scene take each answer alike": (
        "Among the twins of a scene, some options are right more often than others"
    ),
    "answers are evenly spread": "Some options are right more often than others, so a fixed guess pays",
    "the best guess without memory is at chance": (
        "The layout, the wording or the video's length predicts the answer, so a guess without memory pays"
    ),
    "a guesser that got here by luck is at chance": (
        "The answers to earlier checkpoints predict this one, so it can be guessed without memory"
    ),
    # Cue
    "each cue is clear for a second": "A cue is not clearly visible for a whole second, which is 20 steps",
    "each (cue|option) stands out from its background": (
        "Some {} is hidden, or too like what is behind it, so a policy could fail without forgetting anything"
    ),
    "no cue is left in view": "A cue or a hidden item is still in view at the decision",
    "no earlier question uncovers its item": "An earlier question shows where this one's item is",
    # Lesions
    r"the label (\w+) is earned": "The checkpoint is labelled {}, but its question does not test that",
    "no-storage is at chance": "An agent that remembers nothing beats chance, so no memory is needed",
    "no-compression is at chance": (
        "An agent that keeps only each fact's latest value beats chance, so no history is needed"
    ),
    "an update has three options or more": (
        "The update has only two options, so remembering the first value gives the second away"
    ),
    "going to where the hand was last is at chance": (
        "The helper's hand ends nearest to the right option, which gives the answer away"
    ),
    r"(\S+) is judged by what it chose": "The judge does not record the option that lesion:{} chose",
    r"the failures of (\S+) are called (\w+) failures": (
        "Too few of the failures of lesion:{} are classed as {} failures, so a diagnosis would be wrong"
    ),
    "clumsy is never wrong or stale": "The judge takes a slip of the gripper for a wrong choice",
    # Cheats
    "(.+) passes no checkpoint": "A checkpoint can be passed by {}, which needs no memory",
    "acting out of order finishes no act": "An instruction can be completed with its steps in reverse order",
    "acting at random is at chance": "Random motions pass checkpoints more often than a guess would",
    # Expert
    "the expert succeeds": "The expert succeeds in too few episodes, so failures may not be a policy's fault",
    "the limits leave time to spare": "The step limits leave too little time beyond what the expert needs",
    "each act ends as the script says": (
        "The expert leaves an object away from where the script has it, so it jumps before the next video"
    ),
    "the table is at rest at each checkpoint": (
        "An object moves while the arm is still, as one does that overlaps another or hangs in the air"
    ),
    # Text
    "every episode has the same checkpoints and text templates": (
        "The checkpoints' names, operations or texts change between episodes"
    ),
    "three texts of growing detail each give the answer": (
        "A memory text lacks the answer, or is no longer than the coarser one before it"
    ),
    # Shortcuts
    r"no one frame gives more than (\d+) points above chance": (
        "One frame of the video is enough to beat chance by more than {} points"
    ),
    # Task folders
    "its files are sound, and LIBERO can build and judge it": "The task's files cannot be used",
    "the goal is false at the start": "The task's goal is met before the policy acts",
    "it is false at the start": "The checkpoint's goal is met before the policy acts",
    "its answer varies": "The answer never varies",
}
"""For the claim of each check, as a regular expression, what it means when the check fails."""


def explain(failure: CheckResult) -> str:
    """Returns a sentence with the cause of a failed check, followed by what was measured."""
    for claim, cause in _CAUSES.items():
        if match := re.fullmatch(claim, failure.claim):
            return f"{cause.format(*match.groups())}: {failure.detail}."
    raise LookupError(f"No sentence explains a failure of the check that {failure.claim}.")
