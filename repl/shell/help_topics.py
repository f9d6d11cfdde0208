"""The pages of `:help` that are not about one function. The tests run every example."""

from typing import NamedTuple


class HelpTopic(NamedTuple):
    """`aliases` are other names for the page, and `actions` are the statements whose options it lists."""

    summary: str
    text: str
    examples: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()


FIRST_QUERY = "Color & Fruit"
FIRST_STEPS = (
    f"{FIRST_QUERY}                # words that belong to both",
    "Pet = <cat, dog, horse>      # define a set",
    "member(rabbit, Pet)          # the degree of membership",
    "nearest(king - man + woman)",
    "plot(Color, Fruit)",
)
TOPICS = {
    "sets": HelpTopic(
        "writing sets and words",
        """A set literal is a list of words in <...> or {...}. Every word of the model, listed or not, has
        a degree of membership from 0 to 1; a word above 0.5 counts as a member. The wildcard abandon*
        matches all words with that prefix. span(A) is the exact subspace of A, in which the degree is a
        cosine.

        Inside a set literal, every item is a word. Elsewhere, a bare name is a variable if one is bound,
        and otherwise a word; a quoted name is never a variable. A variable is evaluated only when it is
        used, and _ is the last value.""",
        (
            "Pet = <cat, dog, horse>",
            "member(rabbit, Pet)     # the degree of membership",
            "words(Pet, 5)           # the words with the highest degrees",
            "expand(Pet, 20)         # the best new words for a lexicon",
        ),
        ("set", "variables", "syntax"),
    ),
    "operators": HelpTopic(
        "combining sets, vectors and numbers",
        """In order of precedence, highest first: ~ and negation, * /, + -, &, |, in, comparisons, not,
        and, or, @. You may also write ¬ ∩ ∪ ∈ ∉ ⊆.""",
        (
            "Color & Fruit           # intersection: the words that fit both",
            "Color | Fruit           # union: the maximum",
            "Color - Fruit           # difference: Color & ~Fruit",
            "~Color                  # complement: 1 minus the degree",
            "orange in Fruit         # member(orange, Fruit)",
            "red not in Fruit        # member(red, ~Fruit)",
            "<red, blue> <= Color    # inclusion of subspaces",
            "king - man + woman      # words are vectors",
            "orange - Color          # a vector minus its projection onto a set",
        ),
        ("union", "intersection", "difference", "complement", "in", "not in", "&", "|", "~", "-", "+"),
    ),
    "find": HelpTopic(
        "searching the whole vocabulary",
        """find [n] w [among list] [where condition] [by expression] filters and ranks all words of the
        model. With a table after among, it ranks the rows: see :help tables.""",
        (
            "find 5 w by min(member(w, Color), member(w, Fruit))",
            "find 20 w where member(w, Fruit) < 0.4 by member(w, Color)",
        ),
        ("where", "by", "among"),
    ),
    "lexicons": HelpTopic(
        "expanding and auditing a word list",
        """expand suggests new words, and uses the rejected words as negative examples. To accept or
        reject each suggestion with one key, and record the answers in a file: :review Money to
        "money-review.csv".""",
        ("expand(Money, 10, rejected=<tax, wage>)", "audit(Money | <river>)"),
        ("lexicon", "rejected"),
    ),
    "learning": HelpTopic(
        "sets that learn from labelled documents",
        """learn fits a set to documents and their labels, so that its degrees estimate probabilities. To
        label documents with one key each: :review Money in "posts.csv" to "labels.csv". Save the result
        as .qlset, and read it with load_set.""",
        (
            'T = table("data/study-letters.csv")',
            'words(learn(<money, debt>, T, labels=T.topic == "money"))',
        ),
        ("labels", "classifier"),
    ),
    "documents": HelpTopic(
        "searching and scoring texts",
        """A document belongs to A & B if it has words related to A and words related to B. Documents are
        the lines of a text file, the files in a directory, or the rows of a table: CSV, JSON Lines, .xlsx
        or Parquet. A table's texts are read from the column text, unless column= names another.""",
        (
            'search("data/news.csv", Money & <fear, panic>, 3)',
            'score("data/news.csv", Money, Sport - Money, why=3)',
            'score("data/news.csv", mean(<good, great>) - mean(<bad, awful>))',
        ),
        ("document", "texts"),
    ),
    "dictionaries": HelpTopic(
        "lexicons with categories, weights and wildcards",
        """dictionary reads LIWC's .dic, WordStat's .cat, tables, JSON and YAML. Each category is a word
        list.""",
        (
            'Moral = dictionary("data/moral.dic")',
            "Moral                   # its categories",
            'score("data/news.csv", Moral, method=count)',
            "expand(Moral.fairness, 5)",
        ),
        ("categories", "liwc", "wildcards"),
    ),
    "tables": HelpTopic(
        "columns, rows and summaries",
        """T.name, or T."a name", is a column. Operators on columns work row by row.""",
        (
            'T = score("data/news.csv", Money, Sport)',
            "Gap = T.Money - T.Sport",
            "table(T, Gap)           # T with one more column",
            'find 3 d among T where d.date < "2024-02-01" by d.Money',
            "summary(T.Money, by=T.date, per=month)",
            'agreement(T.Sport, T.id == "003")',
        ),
        ("columns", "column", "rows"),
    ),
    "angle": HelpTopic(
        "the tolerance of & for subspaces",
        """Two subspaces share a direction if their principal angle there is at most this many degrees. 0
        gives strict quantum logic, and 89 is the maximum. The default, auto, depends on the model. The
        angle affects span, dim, jaccard and ==, but not the degrees of word lists. explain shows the
        principal angles.""",
        ("explain span(Color & Fruit)", "option angle = 70", "dim(Color & Fruit)", "option angle = auto"),
        ("option", "options", "explain"),
    ),
    "models": HelpTopic(
        "loading and comparing embeddings",
        """load reads a file of vectors and makes it the current model; "gensim:NAME" and "hf:NAME"
        download one. use switches the current model, and @ evaluates one expression with another model.
        The bundled model is named default.""",
        (
            'save model to "copy.qlm"',
            'load "copy.qlm" as small with limit=20000',
            "use default",
            "member(orange, Color) @ small",
        ),
        ("model", "load", "use", "@"),
        ("load", "save model"),
    ),
    "train": HelpTopic(
        "training a model on your own text",
        """train reads a file, directory or glob with one sentence or document per line or row, and makes
        the new model current. Save it with: save model to "news.qlm". init=default continues training
        from the bundled model. To compare two corpora, see :help changed.""",
        ('train "data/river.txt" as river with dim=20, epochs=5', "info()"),
        ("training",),
        ("train",),
    ),
    "save": HelpTopic(
        "writing lists, tables and plots",
        """The extension selects the format: .csv, .tsv, .txt, .json, .xlsx or .parquet for a table,
        column, dictionary or word list, .qls for a set, .qlset for a learned set, and .png, .svg or .pdf
        for a plot. An existing file is an error, unless existing is keep or replace. To save the session
        itself, use :save.""",
        (
            'save expand(Animal, 50) to "animals.csv"',
            'count(read("animals.csv"))',
            'save plot(Color, Fruit) to "plot.svg" with existing=replace',
        ),
        ("files", "export"),
        ("save",),
    ),
    "scripts": HelpTopic(
        "def, assert and import",
        """A script is a .qls file of statements; run it with: qlsets FILE.qls [name=value ...]. A
        statement ends at a newline or ; and # starts a comment. import "file.qls" runs another script
        once.""",
        (
            "def both(w, A, B) = min(member(w, A), member(w, B))",
            "assert both(orange, Color, Fruit) > both(table, Color, Fruit)",
        ),
        ("script", "def", "assert", "import"),
    ),
}

KEYS = {
    "Tab": "complete the word at the cursor",
    "Up, Ctrl-R": "browse or search the history",
    "Right": "accept the suggestion from history",
    "Alt-Enter": "start a new line without running",
    "Ctrl-C": "discard the input, or interrupt a computation",
    "Ctrl-L": "clear the screen",
    "Ctrl-D": "exit",
}
