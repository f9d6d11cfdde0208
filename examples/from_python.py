"""Classify words into the prelude's sets from Python, with one compiled query."""

import qlsets

session = qlsets.Session()
degree_query = session.compile("member(w, A)")
sets = {name: session[name] for name in ("Color", "Fruit", "Animal", "Vehicle", "Emotion")}

for word in ("violet", "plum", "wolf", "tram", "grief"):
    best_name = max(sets, key=lambda name, word=word: degree_query(w=word, A=sets[name]))
    print(f"{word:8}{best_name}")
