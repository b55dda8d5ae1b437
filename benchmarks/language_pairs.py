"""Word scores on homophones and minimal pairs: `python -m benchmarks.language_pairs`.

A language model wrote the pairs. docs/languages.md gives their first results, after which the misread words
were corrected. With the directory of the Diagnostic Rhyme Test as an argument, its pairs are scored too.
"""

import sys
from pathlib import Path

import pandas as pd

from babblelab.evaluation.scoring import ScoringOptions, score

HOMOPHONES = {
    "de": """
        Rhein/rein Bälle/belle Graf/Graph bald/ballt Block/Blog Chor/Korps dehnen/denen Fähre/faire
        fließt/fliest Gans/ganz Hengst/hängst hallte/halte hasst/hast harrt/hart hohl/hol Kelte/Kälte
        konnten/Konten Laichen/Leichen lasst/Last Leere/Lehre lies/ließ Main/mein Märkte/merkte
        Mythen/mühten Nachnahme/Nachname Rede/Reede reist/reißt Rind/rinnt Sätzen/setzen säen/sähen
        Schänke/schenke schafft/Schaft Schwämme/Schwemme Seen/sehn sie/sieh Sold/sollt späht/spät
        Ställen/Stellen Stränge/Strenge Trend/trennt Wald/wallt Wälle/Welle wahre/Ware wehrt/Wert
        weist/weißt Wehr/wer Frist/frisst Zunahme/Zuname bis/Biss packt/Pakt
    """,
    "es": """
        abalar/avalar as/has ato/hato bale/vale balido/valido basar/vasar bocal/vocal bidente/vidente
        bobina/bovina cavila/cabila combino/convino corbeta/corveta deshojar/desojar embestir/envestir
        grabe/grave ha/a había/avía halagar/alagar haré/aré harte/arte oh/o he/e hecha/echa hice/ice
        hizo/izo hojeada/ojeada horca/orca hostia/ostia huno/uno nabal/naval recabar/recavar rebela/revela
        ribera/rivera silba/silva bario/vario baso/vaso bascular/vascular gallo/gayo hulla/huya pulla/puya
        rallo/rayo rolla/roya callo/cayo gragea/grajea geta/jeta kiosco/quiosco cinc/zinc él/el más/mas
        sé/se
    """,
    "fr": """
        air/ère aile/elle ail/aille are/art bal/balle bar/barre bon/bond boue/bout but/butte camp/quand
        car/quart celle/sel cerf/serre chair/cher chaud/chaux chœur/cœur col/colle coq/coque cor/corps
        cire/sire dais/dès do/dos être/hêtre faîte/fête fil/file flan/flanc fond/font gaz/gaze guère/guerre
        haie/ait heure/heurt lac/laque lice/lisse lieu/lieue loup/loue maître/mètre mite/mythe mur/mûre
        ni/nid nom/non or/hors pan/paon peau/pot plaine/pleine poêle/poil pouce/pousse ras/rat scène/saine
        thym/teint vain/vin
    """,
    "zh": """
        东/咚 西/希 南/难 木/目 马/码 羊/阳 火/伙 手/首 见/件 带/代 飞/非 黄/皇 兰/蓝 力/丽 话/画
        网/往 钱/前 星/腥 夜/叶 雨/语 月/越 章/张 纸/指 住/助 坐/座 向/象 已/以 清/轻 京/经 鸡/机
        公园/公元 著名/注明 树立/竖立 事物/事务 启用/起用 休养/修养 度过/渡过 法制/法治 界限/界线 检查/检察
        交代/胶带 经历/精力 经心/精心 考查/考察 留传/流传 年轻/年青 品味/品位 情节/情结 实用/食用 心酸/辛酸
    """,
}
MINIMAL_PAIRS = {
    "de": """
        Bach/Buch Ball/Wall backen/packen Bahn/Bann bieten/bitten Bude/Bote danken/tanken Deich/Teich
        Ende/Ente fahl/Fall Fass/was Fliege/Flüge Föhn/fein Gabel/Kabel Gunst/Kunst Hahn/Huhn Hütte/hätte
        Kehle/Kelle Kiefer/Käfer Kopf/Topf Kunde/Kante lachen/Laken Lamm/lahm Liebe/Lippe Lüge/Liege
        Magen/Nagen Masche/Masse Mus/muss Nadel/Nudel Ohr/Uhr Pfad/Bad Pol/Pool Rasen/Rassen Riese/Risse
        Ring/Rind Saat/satt Schal/Schall Schiff/schief Schoß/schoss Sohn/Sinn Sonne/Sahne spuken/spucken
        Stahl/Stall Tal/Zahl Wahn/wann Weg/Steg Wolle/Welle Zeit/seit Ziege/Züge Zoll/soll
    """,
    "es": """
        ama/ana baño/vano barro/varo boda/bota bola/pola calvo/caldo capa/cava carta/corta cena/seña
        cien/sien cima/sima coma/goma codo/coro corto/cortó cuatro/cuadro dama/rama duna/tuna fino/vino
        foro/forro gol/col hoja/olla jarra/garra lata/rata llama/lama loro/lodo maza/masa miel/piel
        mira/mirra moda/mota moño/mono mucho/mudo nada/nata ojo/ocho pala/bala pera/perra peine/pene
        poso/pozo queso/hueso rata/reta risa/rusa saco/seco soga/soja suelo/sueño taza/tasa tomo/tomó
        torre/corre vela/tela viaje/viajé ahora/ahorra ánimo/animo
    """,
    "fr": """
        bal/pal balle/belle banc/bain bête/botte bière/pierre blanc/blond boule/bulle brun/bras bu/bout
        cadeau/gâteau camp/gant car/gare case/casse champ/gens cil/sel classe/glace cœur/corps cure/cour
        dé/thé désert/dessert dire/dure doigt/toit don/ton douche/touche faux/veau fer/ver feu/fou
        frais/vrai haute/hotte jaune/jeune joie/choix lampe/rampe lent/lin loi/roi mot/mou mou/nous nuit/nid
        oui/huit paix/pas peine/peigne pire/pur plan/plein poule/pull rose/rosse sac/sec saule/sol seau/son
        sourd/sûr tard/tort vie/vue
    """,
    "zh": """
        包/跑 杯/陪 冰/宾 不/铺 菜/再 茶/差 长/产 车/蛇 船/床 春/村 刀/到 东/通 多/拖 饭/放 分/风
        高/考 歌/喝 根/更 关/光 好/号 黑/飞 家/虾 脚/小 九/旧 开/该 来/奶 蓝/狼 冷/能 六/绿 楼/漏
        猫/毛 米/你 年/娘 盘/旁 七/西 钱/墙 热/乐 色/社 书/苏 水/睡 糖/躺 完/王 五/物 雪/学 要/腰
        大学/大雪 理解/礼节 实习/十七 时间/事件 中心/中性
    """,
}


def count_scores(pairs: list[list[str]], language: str, expected: int) -> str:
    """Count the pairs whose `word_correct` is `expected` in both directions, and list the others."""
    table = pd.DataFrame([*pairs, *(pair[::-1] for pair in pairs)], columns=["target", "response"])
    scores = score(table, scoring=ScoringOptions(language=language))["word_correct"].to_numpy(int)
    results = (scores == expected).reshape(2, -1).all(axis=0)
    failures = ["/".join(pair) for pair, is_expected in zip(pairs, results, strict=True) if not is_expected]
    return f"{results.sum()} of {len(pairs)} {' '.join(failures)}"


def main() -> None:
    for language in HOMOPHONES:
        for name, texts, expected in (("homophones", HOMOPHONES, 1), ("minimal pairs", MINIMAL_PAIRS, 0)):
            pairs = [pair.split("/") for pair in texts[language].split()]
            print(f"{language}, {name}: {count_scores(pairs, language, expected)}")
        for manifest in (Path(argument, language, "manifest.csv") for argument in sys.argv[1:]):
            if manifest.exists():
                cells = pd.read_csv(manifest, keep_default_na=False)["choices"].unique()
                pairs = [cell.split("|") for cell in cells]
                print(f"{language}, rhyme test: {count_scores(pairs, language, 0)}")


if __name__ == "__main__":
    main()
