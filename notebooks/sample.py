"""Twelve English sentences in the style of news, with French references.

Both sides are model-written. They illustrate, and are too few to measure anything.
"""

import os

_PAIRS = [
    (
        "The coach brushed aside talk of a rift in the dressing room.",
        "L'entraîneur a balayé les rumeurs de conflit dans le vestiaire.",
    ),
    (
        "The town council voted on Tuesday to close the old bridge until spring.",
        "Le conseil municipal a voté mardi la fermeture du vieux pont jusqu'au printemps.",
    ),
    (
        "Shoppers braved sleet and long queues to snap up cut-price televisions.",
        "Les clients ont bravé la neige fondue et les longues files d'attente pour s'arracher "
        "des téléviseurs à prix cassés.",
    ),
    (
        "Prices rose faster than wages for the third year in a row.",
        "Les prix ont augmenté plus vite que les salaires pour la troisième année consécutive.",
    ),
    (
        "Growers say a late frost wiped out nearly half of this year's apricot crop.",
        "Les producteurs affirment qu'un gel tardif a détruit près de la moitié de la récolte "
        "d'abricots de cette année.",
    ),
    (
        "The museum will stay open late on Fridays during the summer.",
        "Le musée restera ouvert tard le vendredi pendant l'été.",
    ),
    (
        "Rescuers worked through the night to dig out drivers stranded by the snowstorm.",
        "Les secouristes ont travaillé toute la nuit pour dégager les automobilistes bloqués "
        "par la tempête de neige.",
    ),
    (
        "Nobody was injured, but two houses had to be evacuated.",
        "Personne n'a été blessé, mais deux maisons ont dû être évacuées.",
    ),
    (
        "The struggling airline plans to shed jobs and scrap its loss-making routes.",
        "La compagnie aérienne en difficulté prévoit de supprimer des emplois et d'abandonner "
        "ses lignes déficitaires.",
    ),
    (
        "Scientists have found a new species of frog in the north of the island.",
        "Des scientifiques ont découvert une nouvelle espèce de grenouille dans le nord de l'île.",
    ),
    (
        "Tenants complain that landlords drag their feet over even the smallest repairs.",
        "Les locataires se plaignent que les propriétaires traînent les pieds, même pour les "
        "plus petites réparations.",
    ),
    (
        "The minister promised that the reform would not lead to higher taxes.",
        "Le ministre a promis que la réforme n'entraînerait pas de hausse des impôts.",
    ),
]

_REDUCED = bool(os.environ.get("JAXDEBIAS_REDUCED"))  # The tests run the notebooks in seconds.

SOURCES = [source for source, _ in _PAIRS[: 2 if _REDUCED else None]]
REFERENCES = [reference for _, reference in _PAIRS[: len(SOURCES)]]
BEAMS = [4] if _REDUCED else [4, 32, 200]
