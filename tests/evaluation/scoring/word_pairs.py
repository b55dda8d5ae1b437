"""Homophones and minimal pairs in each full language. A language model wrote them; no native speaker has.

The pronunciation rules were developed on them. benchmarks/language_pairs.py has other pairs, for evaluation.
"""

HOMOPHONES = {
    "de": """
        Rad/Rat Meer/mehr Lied/Lid Seite/Saite Wahl/Wal Mahl/Mal Leib/Laib Lerche/Lärche Stiel/Stil
        Miene/Mine Wende/Wände Felle/Fälle Held/hält Bund/bunt Tod/tot seid/seit das/dass wieder/wider
        Weise/Waise Moor/Mohr Sohle/Sole Uhr/Ur war/wahr Wagen/Waagen malen/mahlen leeren/lehren Heer/her
        Küste/küsste fast/fasst ist/isst Feld/fällt viel/fiel Mann/man Stadt/statt Boot/bot Grad/Grat
        Hemd/hemmt Gewand/gewandt Leute/läute heute/Häute Rain/rein Laie/Leihe Verse/Ferse Vetter/fetter
        Wirt/wird Geld/gellt Kante/kannte Stelle/Ställe Nahmen/Namen Bote/Boote
    """,
    "es": """
        vaca/baca hola/ola tubo/tuvo bello/vello botar/votar hecho/echo hasta/asta honda/onda ojear/hojear
        barón/varón bienes/vienes grabar/gravar rebelar/revelar sabia/savia basto/vasto cabo/cavo
        hierba/hierva herrar/errar hora/ora huso/uso haya/aya habría/abría ablando/hablando
        deshecho/desecho rehusar/reusar bacilo/vacilo bate/vate baya/vaya valla/vaya callado/cayado
        calló/cayó halla/haya pollo/poyo rallar/rayar arrollo/arroyo malla/maya olla/hoya gira/jira
        ingerir/injerir agito/ajito vegete/vejete acerbo/acervo nobel/novel bota/vota beta/veta
        hatajo/atajo hay/ay té/te sí/si kilo/quilo
    """,
    "fr": """
        vert/verre mer/mère maire/mère sang/cent sans/sent pain/pin vin/vingt eau/haut seau/saut sot/sceau
        foi/foie fois/foie voix/voie cou/coup coût/cou conte/compte comte/conte chant/champ temps/tant
        faim/fin sain/saint sein/ceint pois/poids toit/toi mais/mets lait/laid cour/cours court/cour
        port/porc père/paire tante/tente amande/amende ancre/encre balai/ballet cane/canne chaîne/chêne
        date/datte dent/dans fard/phare hôtel/autel mal/malle mot/maux pause/pose point/poing
        reine/renne sale/salle signe/cygne sol/sole tache/taches roue/roux
    """,
    "zh": """
        他/她 是/事 在/再 做/坐 工/公 天/添 书/输 力/立 明/名 元/园 中/钟 心/新 红/洪 完/玩 河/和 鱼/于
        十/石 九/酒 课/客 气/器 风/封 生/声 东/冬 男/南 路/录 音/因 有/友 到/道 汽油/气油 公式/攻势
        权利/权力 期中/期终 形式/形势 会议/会意 油票/邮票 报复/抱负 必须/必需 启示/启事 反应/反映
        终止/中止 战士/战事 目的/墓地 近视/进士 食油/石油 致癌/治癌 杯具/悲剧 意义/异议 定金/订金
        商人/伤人 树木/数目
    """,
}
MINIMAL_PAIRS = {
    "de": """
        schön/schon Mütter/Mutter Bären/Beeren Miete/Mitte Hüte/Hütte Ofen/offen Staat/Stadt Beet/Bett
        Höhle/Hölle Ruhm/Rum Maße/Masse Buße/Busse Kahn/kann fühlen/füllen lesen/lösen Tier/Tür
        Kissen/küssen kennen/können Bein/Pein Dorf/Torf Garten/Karten Gasse/Kasse reisen/reißen Wein/fein
        Tasse/Tasche Kirche/Kirsche Nacht/nackt Hand/Wand Haus/Maus Rand/Land Pfund/Fund Zahl/Saal
        sinnen/singen Kamm/kann leiden/leiten Eile/Eule Laus/Leis Bruder/Brüder zahlen/zählen
        drucken/drücken Vater/Väter Tochter/Töchter Kuchen/Küchen fallen/fällen Ratte/Rate wen/wenn
        ihn/in Hose/Hase Wiese/Wüste bitte/bitter
    """,
    "es": """
        año/ano papá/papa pero/perro caro/carro cero/cerro coro/corro para/parra casa/caza coser/cocer
        peso/beso pata/bata tos/dos cama/gama casa/gasa tía/día mano/mono mesa/misa piso/peso luna/lona
        cana/caña pena/peña una/uña sonar/soñar campana/campaña hablo/habló canto/cantó esta/está
        término/terminó público/publicó sabana/sábana ala/ara pelo/pero mal/mar cama/cana fuego/juego
        ocho/oso hacha/haya gato/pato rosa/roca todo/toro cada/cara sal/sol boca/foca lana/rana
        polo/pollo mayo/macho reino/reno pausa/pasa hacia/hacía callo/cayó
    """,
    "fr": """
        pain/bain tout/doux cou/goût fou/vous poisson/poison chou/joue dessus/dessous rue/roue vu/vous
        lit/lu riz/rue peu/pot deux/dos peur/port sel/seul beau/bon vent/vin bon/banc long/lent
        pas/pan sain/son mais/main saute/sotte paume/pomme jeune/jeûne côte/cote pré/près fée/fait
        été/était mer/mur lire/rire mon/non anneau/agneau cache/cage sous/chou base/basse lui/louis
        fille/fil pêche/péché mange/mangé marche/marché ferme/fermé bas/pas vide/vite bac/bague
        coude/coûte grand/gland ton/thé douze/douce cousin/coussin
    """,
    "zh": """
        妈/马 买/卖 书/树 汤/糖 问/吻 八/爸 鱼/雨 花/画 天/甜 十/是 四/是 山/三 早/找 草/炒 男/蓝 牛/流
        心/星 金/京 真/争 班/帮 爸/怕 肚/兔 狗/口 鸡/七 知/吃 字/次 飞/黑 路/绿 你/女 写/雪 前/全 河/活
        大/太 西/虚 人/神 睡觉/水饺 眼睛/眼镜 北京/背景 杯子/被子 联系/练习 老师/老实 上海/伤害
        教师/教室 汉语/韩语 知道/迟到 事实/四十 山西/陕西 医院/遗愿 肚子/兔子 先/西安
    """,
}


def split_pairs(text):
    return [tuple(pair.split("/")) for pair in text.split()]
